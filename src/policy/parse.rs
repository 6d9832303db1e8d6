//! TOML to the entries of a policy.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Entry, Name, Sharing, Source, SqlOptions, Written, invalid};
use crate::matcher::Json;
use crate::{Error, Filter, Result};

type Item<'a> = Spanned<DeValue<'a>>;

/// Each kind, with the keys that it takes besides `kind` and `pending`.
const KINDS: &[(&str, &[&str])] = &[
    ("isolated", &["tenant_column", "shared_when"]),
    ("shared", &["tenant_column", "shared_when"]),
    ("overlay", &["key", "tenant_column", "shared_when"]),
    ("child", &["parent", "via"]),
    ("linked", &["through", "via"]),
    ("global", &[]),
    ("open", &["reason"]),
];

impl Source {
    pub(super) fn parse(&self) -> Result<(Vec<Entry>, SqlOptions)> {
        let document = DeTable::parse(&self.text).map_err(|error| self.not_toml(&error))?;
        let document = document.get_ref();
        self.only(document, "a policy", &["tenant_column", "tables", "functions", "plan_cache_mib"])?;
        let tenant_column = document.get("tenant_column").map(|name| self.name(name)).transpose()?;
        let tables =
            document.get("tables").ok_or_else(|| self.fault(&(0..0), &invalid("the policy has no `[tables]`")))?;
        let tables = tables.get_ref().as_table().ok_or_else(|| self.expected("a table", tables))?;
        let entry = |(table, item): (&Spanned<toml::de::DeString>, &Item)| {
            self.entry(Name { text: table.get_ref().as_ref().into(), span: table.span() }, item, tenant_column.as_ref())
        };
        let mut tables: Vec<_> = tables.iter().collect();
        tables.sort_by_key(|(table, _)| table.span().start);
        Ok((tables.into_iter().map(entry).collect::<Result<_>>()?, self.sql_options(document)?))
    }

    fn sql_options(&self, document: &DeTable) -> Result<SqlOptions> {
        let functions = match document.get("functions") {
            Some(item) if item.get_ref().as_array().is_none_or(|names| !names.is_empty()) => self.names(item)?,
            _ => Vec::new(),
        };
        let mebibytes = match document.get("plan_cache_mib").map(|item| (item, json(item.get_ref()))) {
            None => 32,
            Some((_, Json::Integer(mebibytes @ 1..=65_536))) => mebibytes as usize,
            Some((item, _)) => return Err(self.expected("a whole number from 1 to 65536", item)),
        };
        Ok(SqlOptions {
            functions: functions.into_iter().map(|name| name.text).collect(),
            cache_bytes: mebibytes << 20,
        })
    }

    fn entry(&self, table: Name, item: &Item, tenant_column: Option<&Name>) -> Result<Entry> {
        let no_keys = DeTable::new();
        let keys = item.get_ref().as_table().unwrap_or(&no_keys);
        let kind = match (item.get_ref(), keys.get("kind")) {
            (DeValue::Table(_), None) => return Err(self.no_kind(&table, keys)),
            (_, kind) => self.name(kind.unwrap_or(item))?,
        };
        let Some((_, known)) = KINDS.iter().find(|(name, _)| *name == kind.text) else {
            let kinds = KINDS.iter().map(|(name, _)| *name);
            return Err(self.unknown(
                &kind.span,
                format!("`{}` is not a kind of table", kind.text),
                &kind.text,
                &kinds.collect::<Vec<_>>(),
            ));
        };
        self.only(keys, &format!("a table of kind `{}`", kind.text), &[known, &["kind", "pending"][..]].concat())?;
        let need = |key: &str| {
            let help = format!(r#"write {} = {{ kind = "{}", {key} = … }}"#, table.text, kind.text);
            keys.get(key).ok_or_else(|| {
                self.fault(&kind.span, &invalid(format!("a table of kind `{}` needs `{key}`", kind.text)).help(help))
            })
        };
        let owned = |sharing| {
            let column = match (keys.get("tenant_column"), tenant_column) {
                // A fault in it is this table's, so it points at this table's line.
                (None, Some(column)) => Name { span: table.span.clone(), ..column.clone() },
                _ => self.name(need("tenant_column").map_err(|error| error.help("name it once, above `[tables]`"))?)?,
            };
            let shared_when = keys.get("shared_when").map(|tree| self.filter(tree)).transpose()?;
            Ok::<_, Error>(Written::Owned { column, sharing, shared_when })
        };
        let written = match kind.text.as_str() {
            "isolated" => owned(Sharing::Isolated)?,
            "shared" => owned(Sharing::Shared)?,
            "overlay" => owned(Sharing::Overlay(self.names(need("key")?)?))?,
            "child" => Written::Child { parent: self.name(need("parent")?)?, via: self.names(need("via")?)? },
            "linked" => Written::Linked { through: self.name(need("through")?)?, via: self.names(need("via")?)? },
            "global" => Written::Global,
            _ => self.name(need("reason")?).map(|_| Written::Open)?,
        };
        let pending = keys
            .get("pending")
            .map(|item| item.get_ref().as_bool().ok_or_else(|| self.expected("true or false", item)));
        Ok(Entry { table, kind: written, pending: pending.transpose()?.unwrap_or(false) })
    }

    fn not_toml(&self, error: &toml::de::Error) -> Error {
        let span = error.span().unwrap_or(0..0);
        // The parser takes a bare `isolated` for a misspelt `inf`.
        let is_bare = self.text.get(..span.start).is_some_and(|before| before.trim_end().ends_with('='));
        let error = invalid(format!("not TOML: {}", error.message()));
        self.fault(&span, &if is_bare { error.help("a name or a kind goes in quotes") } else { error })
    }

    fn no_kind(&self, table: &Name, keys: &DeTable) -> Error {
        let error = invalid(format!("`{}` has no `kind`", table.text));
        let help = match keys.keys().find(|key| crate::matcher::nearest(key.get_ref(), ["kind"]).is_some()) {
            Some(key) => format!("did you mean `kind` for `{}`?", key.get_ref()),
            None => r#"give it one; and put a name that has a dot in quotes, as in "billing.invoices""#.into(),
        };
        self.fault(&table.span, &error.help(help))
    }

    fn only(&self, keys: &DeTable, what: &str, known: &[&str]) -> Result<()> {
        match keys.keys().find(|key| !known.contains(&key.get_ref().as_ref())) {
            Some(key) => {
                Err(self.unknown(&key.span(), format!("{what} has no key `{}`", key.get_ref()), key.get_ref(), known))
            }
            None => Ok(()),
        }
    }

    fn unknown(&self, span: &Range<usize>, cause: String, name: &str, known: &[&str]) -> Error {
        self.fault(
            span,
            &invalid(cause).help(format!("use one of: {}", known.join(", "))).suggest(name, known.iter().copied()),
        )
    }

    fn expected(&self, what: &str, item: &Item) -> Error {
        self.fault(&item.span(), &invalid(format!("expected {what}")))
    }

    fn name(&self, item: &Item) -> Result<Name> {
        let text = item.get_ref().as_str().filter(|text| !text.trim().is_empty());
        Ok(Name {
            text: text.ok_or_else(|| self.expected("a string that is not empty", item))?.into(),
            span: item.span(),
        })
    }

    /// A name, or a list of them.
    fn names(&self, item: &Item) -> Result<Vec<Name>> {
        match item.get_ref().as_array() {
            Some(items) if items.is_empty() => Err(self.expected("at least one column", item)),
            Some(items) => items.iter().map(|item| self.name(item)).collect(),
            None => Ok(vec![self.name(item)?]),
        }
    }

    fn filter(&self, tree: &Item) -> Result<(Filter, Range<usize>)> {
        let filter = Filter::parse(json(tree.get_ref()), "shared_when");
        Ok((filter.map_err(|error| self.fault(&tree.span(), &error))?, tree.span()))
    }
}

fn json(value: &DeValue) -> Json {
    match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Integer(digits) => i64::from_str_radix(digits.as_str(), digits.radix())
            .map_or_else(|_| Json::number(&digits.to_string()), Json::Integer),
        DeValue::Float(digits) => Json::number(digits.as_str()),
        DeValue::Boolean(boolean) => Json::Bool(*boolean),
        DeValue::Datetime(instant) => instant.to_string().as_str().into(),
        DeValue::Array(items) => items.iter().map(|item| json(item.get_ref())).collect(),
        DeValue::Table(keys) => {
            Json::object(keys.iter().map(|(key, item)| (key.get_ref().as_ref(), json(item.get_ref()))))
        }
    }
}
