//! One error type, with one variant for each code that a reply can carry.

use std::fmt::{self, Display};
use std::sync::Arc;

use crate::Text;

/// The result of anything that can be refused.
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! errors {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// Why a request was refused or failed. It changed nothing.
        #[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
        #[non_exhaustive]
        pub enum Error {
            $($(#[$doc])* #[error("{code}: {0}", code = $name)] $variant(Detail),)*
        }

        /// The kind of an [`Error`], without its message.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Code {
            $($(#[$doc])* $variant,)*
        }

        impl Code {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The code as replies spell it, such as `NO_SCOPE`.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            fn with(self, detail: Parts) -> Error {
                match self {
                    $(Self::$variant => Error::$variant(Detail(Arc::new(detail))),)*
                }
            }
        }

        impl Error {
            /// The kind of error.
            pub fn code(&self) -> Code {
                match self {
                    $(Self::$variant(_) => Code::$variant,)*
                }
            }

            /// The cause and the fix.
            pub fn detail(&self) -> &Detail {
                match self {
                    $(Self::$variant(detail))|* => detail,
                }
            }
        }
    };
}

errors! {
    /// The request has no scope, or its scope does not reach the table.
    NoScope = "NO_SCOPE",
    /// The policy or the database does not have the table.
    UnknownTable = "UNKNOWN_TABLE",
    /// The write would give a row to another owner, or tie it to another tenant's.
    TenantMismatch = "TENANT_MISMATCH",
    /// The write reaches a row that the scope may see but not change.
    ReadOnlyRow = "READ_ONLY_ROW",
    /// The request is malformed.
    InvalidRequest = "INVALID_REQUEST",
    /// The where tree is malformed, or does not fit the table.
    InvalidFilter = "INVALID_FILTER",
    /// A value cannot be stored or read exactly.
    InvalidValue = "INVALID_VALUE",
    /// The SQL holds something that is not understood.
    UnsupportedSql = "UNSUPPORTED_SQL",
    /// The request is past one of the [`limits`](crate::limits).
    LimitExceeded = "LIMIT_EXCEEDED",
    /// Another row already holds the key.
    UniqueViolation = "UNIQUE_VIOLATION",
    /// The write would break a reference.
    ForeignKeyViolation = "FOREIGN_KEY_VIOLATION",
    /// A column that needs a value has none.
    NotNullViolation = "NOT_NULL_VIOLATION",
    /// A row fails a CHECK constraint.
    CheckViolation = "CHECK_VIOLATION",
    /// An earlier request failed in this transaction, which can now only be rolled back.
    TransactionFailed = "TRANSACTION_FAILED",
    /// The database could not be reached, or failed for a reason of its own.
    DatabaseError = "DATABASE_ERROR",
    /// The policy cannot be read, or does not fit the schema. Only start-up gives this.
    InvalidPolicy = "INVALID_POLICY",
}

/// What an [`Error`] says: the cause and, where there is one, the fix.
#[derive(Clone, PartialEq, Eq)]
pub struct Detail(Arc<Parts>);

#[derive(Clone, PartialEq, Eq)]
struct Parts {
    cause: String,
    help: Option<String>,
    unknown_name: bool,
}

impl Code {
    /// An error of this kind.
    #[cold]
    pub fn error(self, cause: impl Into<String>) -> Error {
        self.with(Parts { cause: cause.into(), help: None, unknown_name: false })
    }
}

impl Error {
    fn edit(self, change: impl FnOnce(&mut Parts)) -> Self {
        let mut parts = Parts::clone(&self.detail().0);
        change(&mut parts);
        self.code().with(parts)
    }

    /// Adds the fix.
    pub fn help(self, help: impl Into<String>) -> Self {
        self.edit(|parts| parts.help = Some(help.into()))
    }

    /// Says where in the input the cause lies.
    pub fn at(self, place: impl Display) -> Self {
        self.edit(|parts| parts.cause = format!("{place}: {}", parts.cause))
    }

    /// The same message under another code.
    pub fn recoded(self, code: Code) -> Self {
        code.with(Parts::clone(&self.detail().0))
    }

    /// Offers the name that `name` is most likely a misspelling of, if there is one.
    pub fn suggest<'a>(self, name: &str, names: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest(name, names) {
            Some(nearest) => self.help(format!("did you mean `{nearest}`?")),
            None => self,
        }
    }

    /// Marks an error that a newer schema might not give, so that the caller reads the schema again.
    pub fn unknown_name(self) -> Self {
        self.edit(|parts| parts.unknown_name = true)
    }

    /// Whether a newer schema might not give this error.
    pub fn is_unknown_name(&self) -> bool {
        self.detail().0.unknown_name
    }
}

impl Detail {
    /// What went wrong.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    /// How to fix it.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }
}

impl Display for Detail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.cause())?;
        self.help().map_or(Ok(()), |help| write!(f, "\nhelp: {help}"))
    }
}

impl fmt::Debug for Detail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_string(), f)
    }
}

impl Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl serde::ser::Error for Error {
    fn custom<T: Display>(cause: T) -> Self {
        Code::InvalidValue.error(cause.to_string())
    }
}

impl serde::de::Error for Error {
    fn custom<T: Display>(cause: T) -> Self {
        Code::InvalidValue.error(cause.to_string())
    }
}

/// The one of `names` that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = excerpt(name).to_lowercase();
    let likeness = |other: &str| strsim::jaro_winkler(&name, &other.to_lowercase());
    let best = names.into_iter().map(|other| (likeness(other), other)).max_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|(likeness, _)| *likeness > 0.75).map(|(_, other)| other)
}

/// The start of a user's text, short enough to quote in a message.
pub fn excerpt(text: impl Display) -> Text {
    let text = text.to_string();
    let end = text.floor_char_boundary(80);
    if end == text.len() { text.into() } else { format!("{}…", &text[..end]).into() }
}
