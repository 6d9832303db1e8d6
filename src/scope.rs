//! On whose behalf a request runs.

use std::fmt::{self, Display};

use serde::Serialize;

use crate::matcher::request::Keys;
use crate::matcher::schema::Type;
use crate::matcher::value::Uuid;
use crate::matcher::{Json, Text, Value, excerpt, limits};
use crate::{Code, Error, Result};

/// On whose behalf a request runs. There is no default.
///
/// The system scope is not among its values, so nothing that is read from a request can turn into it. Only
/// [`Walled::system`](crate::Walled::system) gives that.
///
/// ```
/// use tenantwall::Scope;
///
/// let admin = Scope::tenant("acme")?.write_shared().also_read(["initech"])?;
/// assert_eq!(admin, Scope::from_json(&serde_json::json!({"tenant": "acme", "shared": "write", "alsoRead": ["initech"]}))?);
/// assert!(Scope::from_json(&serde_json::json!({"system": "let me in"})).is_err());
/// # Ok::<(), tenantwall::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    pub(crate) shape: Shape,
    /// Empty unless the shape has a tenant.
    pub(crate) tenant: TenantId,
    pub(crate) others: Vec<TenantId>,
}

/// A tenant: a string, an integer or a UUID. Each table reads it as the type of its own tenant column.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TenantId(Text);

/// All of a scope but its tenants' ids, which is all that a rule depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    Tenant { shared: SharedRows, layers: bool, others: bool },
    Shared,
    Public,
}

/// What a tenant may do with shared rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SharedRows {
    Read,
    Write,
    Hide,
}

impl Shape {
    pub const COUNT: usize = 14;

    pub fn index(self) -> usize {
        match self {
            Self::Tenant { shared, layers, others } => {
                shared as usize * 4 + usize::from(layers) * 2 + usize::from(others)
            }
            Self::Shared => 12,
            Self::Public => 13,
        }
    }
}

impl Scope {
    /// One tenant: it sees what the policy gives it, and may change its own rows. An empty id is `NO_SCOPE`.
    #[inline]
    pub fn tenant(id: impl Into<TenantId>) -> Result<Self> {
        let shape = Shape::Tenant { shared: SharedRows::Read, layers: false, others: false };
        Ok(Self { shape, tenant: id.into().checked()?, others: Vec::new() })
    }

    /// The shared rows of every table, to read and to change.
    pub fn shared() -> Self {
        Self { shape: Shape::Shared, ..Self::public() }
    }

    /// No tenant yet: `global` tables to read, and `open` tables to read and change.
    pub fn public() -> Self {
        Self { shape: Shape::Public, tenant: "".into(), others: Vec::new() }
    }

    /// Lets a tenant also change the shared rows that it sees.
    pub fn write_shared(self) -> Self {
        self.with_shared(SharedRows::Write)
    }

    /// Hides shared rows from a tenant, except in `global` tables.
    pub fn hide_shared(self) -> Self {
        self.with_shared(SharedRows::Hide)
    }

    fn with_shared(mut self, rows: SharedRows) -> Self {
        if let Shape::Tenant { shared, .. } = &mut self.shape {
            *shared = rows;
        }
        self
    }

    /// Also shows a tenant the shared rows that its own shadow.
    pub fn layers(mut self) -> Self {
        if let Shape::Tenant { layers, .. } = &mut self.shape {
            *layers = true;
        }
        self
    }

    /// Also shows a tenant these tenants' rows, which it may not change. An empty id is `NO_SCOPE`.
    pub fn also_read(mut self, tenants: impl IntoIterator<Item: Into<TenantId>>) -> Result<Self> {
        if let Shape::Tenant { others, .. } = &mut self.shape {
            for tenant in tenants {
                self.others.push(tenant.into().checked()?);
                limits::LIST_VALUES.check(self.others.len())?;
            }
            *others = !self.others.is_empty();
        }
        Ok(self)
    }

    /// Reads `"shared"`, `"public"`, or an object with `tenant` and perhaps `shared`, `layers` and `alsoRead`.
    pub fn from_json<T: Serialize + ?Sized>(scope: &T) -> Result<Self> {
        Self::parse(Json::from_serde(scope)?)
    }

    pub(crate) fn parse(json: Json) -> Result<Self> {
        let no_scope = |cause: String| Code::NoScope.error(cause).help(r#"write {"tenant": …}, "shared" or "public""#);
        match (&json, json.as_str()) {
            (_, Some("shared")) => return Ok(Self::shared()),
            (_, Some("public")) => return Ok(Self::public()),
            (Json::Null, _) => return Err(no_scope("the request has no scope".into())),
            _ if json.get("tenant").is_none() => return Err(no_scope(format!("`{}` is not a scope", excerpt(&json)))),
            _ => {}
        }
        let expected =
            |what: &str, json: &Json| Code::InvalidRequest.error(format!("expected {what}, found `{}`", excerpt(json)));
        let mut keys = Keys::of(json, "a scope")?;
        let mut scope = Self::tenant(keys.need("tenant", TenantId::parse)?)?;
        keys.only(&["shared", "layers", "alsoRead"])?;
        let shared = keys.take("shared", |json| match json.as_str() {
            Some("read") => Ok(SharedRows::Read),
            Some("write") => Ok(SharedRows::Write),
            Some("hide") => Ok(SharedRows::Hide),
            _ => Err(expected(r#""read", "write" or "hide""#, &json)),
        })?;
        if keys.take("layers", |json| {
            if let Json::Bool(on) = json { Ok(on) } else { Err(expected("true or false", &json)) }
        })? == Some(true)
        {
            scope = scope.layers();
        }
        let others = keys.take("alsoRead", |json| match json {
            Json::List(tenants) => tenants.into_iter().map(TenantId::parse).collect::<Result<Vec<_>>>(),
            _ => Err(expected("a list of tenants", &json)),
        })?;
        scope.with_shared(shared.unwrap_or(SharedRows::Read)).also_read(others.unwrap_or_default())
    }
}

impl Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shape {
            Shape::Tenant { .. } => write!(f, "tenant {:?}", self.tenant.as_str()),
            Shape::Shared => f.write_str("shared"),
            Shape::Public => f.write_str("public"),
        }
    }
}

impl TenantId {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn parse(json: Json) -> Result<Self> {
        match json {
            Json::Text(id) => Ok(Self(id)),
            Json::Integer(id) => Ok(id.into()),
            other => Err(Code::NoScope.error(format!("a tenant is a string or an integer, not `{}`", excerpt(other)))),
        }
    }

    #[inline]
    fn checked(self) -> Result<Self> {
        match self.as_str() {
            "" => Err(Code::NoScope.error("the tenant is empty")),
            id if id.contains('\0') => Err(Code::InvalidValue.error("a tenant cannot hold a NUL character")),
            _ => Ok(self),
        }
    }

    /// The id as a value of a tenant column.
    #[inline]
    pub(crate) fn read_as(&self, ty: Type) -> Result<Value> {
        let value = match ty {
            // Only the plain spelling, or "7" and "07" would be two tenants in one table and one in another.
            Type::Integer => self.0.parse().ok().filter(|id| Self::from(*id) == *self).map(Value::Integer),
            Type::Uuid => self.0.parse().ok().map(Value::Uuid),
            _ => Some(Value::Text(self.0.clone())),
        };
        value.ok_or_else(|| self.unreadable(ty))
    }

    #[cold]
    fn unreadable(&self, ty: Type) -> Error {
        Code::InvalidValue.error(format!(
            "the tenant `{}` does not fit a tenant column of type {}",
            excerpt(self),
            ty.name()
        ))
    }
}

impl Display for TenantId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

macro_rules! tenant_ids {
    ($($($ty:ty),+ => |$id:ident| $text:expr;)*) => {
        $($(impl From<$ty> for TenantId {
            #[inline]
            fn from($id: $ty) -> Self {
                Self($text)
            }
        })+)*
    };
}

tenant_ids! {
    &str, &String, String => |id| id.into();
    i32, i64, u32, u64 => |id| id.format_into(&mut core::fmt::NumBuffer::new()).into();
    Uuid => |id| id.to_string().into();
}
