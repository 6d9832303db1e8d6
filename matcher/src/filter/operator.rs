//! The operators, and their spellings in the object form and the list form.

macro_rules! operators {
    ($($variant:ident = $name:literal $(| $word:literal)*,)*) => {
        /// A test of one field.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Operator {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Operator {
            /// Every operator.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its key in the object form.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// Its words in the list form.
            pub fn words(self) -> &'static [&'static str] {
                match self {
                    $(Self::$variant => &[$($word),*],)*
                }
            }
        }
    };
}

operators! {
    Eq = "$eq" | "=" | "==" | "eq" | "equals",
    Ne = "$ne" | "!=" | "<>" | "ne" | "not_equals",
    Gt = "$gt" | ">" | "gt" | "greater_than" | "after",
    Gte = "$gte" | ">=" | "gte" | "greater_than_or_equal",
    Lt = "$lt" | "<" | "lt" | "less_than" | "before",
    Lte = "$lte" | "<=" | "lte" | "less_than_or_equal",
    Between = "$between" | "between",
    In = "$in" | "in",
    NotIn = "$nin" | "nin" | "not_in",
    Contains = "$contains" | "contains",
    NotContains = "$notContains" | "not_contains",
    ContainsFolded = "$icontains" | "icontains",
    StartsWith = "$startsWith" | "starts_with",
    EndsWith = "$endsWith" | "ends_with",
    Like = "$like" | "like",
    LikeFolded = "$ilike" | "ilike",
    Null = "$null",
    Exists = "$exists",
}
