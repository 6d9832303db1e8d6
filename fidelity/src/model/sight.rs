//! Who sees and who may change each row, decided by looking at the rows.

use tenantwall_matcher::reference::matches;
use tenantwall_matcher::schema::{ForeignKey, TableId};
use tenantwall_matcher::{Json, Value};

use super::{Kind, Rules};
use crate::reference::refers;
use crate::{Row, Tables};

/// The model's own reading of a scope.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the variants and their fields are those of a scope")]
pub enum Viewer {
    Tenant { id: String, writes_shared: bool, hides_shared: bool, layers: bool, also_read: Vec<String> },
    Shared,
    Public,
    System,
}

/// Whose a row is.
#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    /// This tenant's.
    Tenant(String),
    /// No tenant's.
    Shared,
    /// Anyone's to change.
    Open,
}

impl Viewer {
    /// Reads a scope. `None` if it is no scope.
    pub fn read(scope: &Json) -> Option<Self> {
        let id = |json: &Json| match json {
            Json::Integer(id) => Some(id.to_string()),
            _ => json.as_str().filter(|id| !id.is_empty()).map(String::from),
        };
        let shared = scope.get("shared").and_then(Json::as_str);
        match (scope.as_str(), scope.get("system")) {
            (Some("shared"), _) => Some(Self::Shared),
            (Some("public"), _) => Some(Self::Public),
            (_, Some(reason)) => reason.as_str().filter(|reason| !reason.is_empty()).map(|_| Self::System),
            _ => Some(Self::Tenant {
                id: id(scope.get("tenant")?)?,
                writes_shared: shared == Some("write"),
                hides_shared: shared == Some("hide"),
                layers: scope.get("layers") == Some(&Json::Bool(true)),
                also_read: match scope.get("alsoRead") {
                    Some(Json::List(others)) => others.iter().map(id).collect::<Option<_>>()?,
                    _ => Vec::new(),
                },
            }),
        }
    }

    /// Whether it may change the rows of this owner that it sees, and create more.
    pub fn may_write(&self, owner: &Owner) -> bool {
        match (self, owner) {
            (Self::System, _) | (_, Owner::Open) | (Self::Shared, Owner::Shared) => true,
            (Self::Tenant { id, .. }, Owner::Tenant(owner)) => id == owner,
            (Self::Tenant { writes_shared, .. }, Owner::Shared) => *writes_shared,
            (Self::Shared | Self::Public, _) => false,
        }
    }
}

/// A whole database, as one scope looks at it.
#[derive(Clone, Copy, Debug)]
pub struct Sight<'a> {
    /// The policy.
    pub rules: &'a Rules,
    /// The scope.
    pub viewer: &'a Viewer,
    /// Every row, hidden or not.
    pub tables: &'a Tables,
}

impl<'a> Sight<'a> {
    /// Whether the scope sees a row.
    pub fn sees(self, table: TableId, row: &[Value]) -> bool {
        match (self.rules.kind(table), self.viewer) {
            (_, Viewer::System) | (Some(Kind::Global | Kind::Open), _) => true,
            (None, _) | (_, Viewer::Public) => false,
            (Some(Kind::Child { via }), _) => self.parent(via, row).is_some_and(|parent| self.sees(via.parent, parent)),
            (Some(Kind::Linked { through, via }), _) => {
                self.tables[*through].iter().any(|link| refers(via, link, row) && self.sees(*through, link))
            }
            (_, Viewer::Shared) => self.owner(table, row) == Some(Owner::Shared),
            (Some(kind), Viewer::Tenant { id, hides_shared, layers, also_read, .. }) => {
                match (self.owner(table, row), kind) {
                    (Some(Owner::Tenant(owner)), _) => owner == *id || also_read.contains(&owner),
                    _ if *hides_shared => false,
                    (_, Kind::Isolated(tenancy)) => matches(&tenancy.shared_when, row),
                    (_, Kind::Overlay { key, .. }) if !layers => !self.tables[table].iter().any(|own| {
                        key.iter().all(|column| own[*column] == row[*column])
                            && matches!(self.owner(table, own), Some(Owner::Tenant(owner)) if owner == *id)
                    }),
                    _ => true,
                }
            }
        }
    }

    /// Whether the scope may change a row.
    pub fn may_change(self, table: TableId, row: &[Value]) -> bool {
        *self.viewer == Viewer::System
            || self.sees(table, row) && self.owner(table, row).is_some_and(|owner| self.viewer.may_write(&owner))
    }

    /// Whose a row is. `None` for a child with no parent, and in a table that the policy does not name.
    pub fn owner(self, table: TableId, row: &[Value]) -> Option<Owner> {
        match (self.rules.kind(table)?, self.rules.tenant_column(table).map(|column| &row[column])) {
            (Kind::Child { via }, _) => self.owner(via.parent, self.parent(via, row)?),
            (Kind::Open, _) => Some(Owner::Open),
            (_, None | Some(Value::Null)) => Some(Owner::Shared),
            (_, Some(tenant)) => Some(Owner::Tenant(tenant.to_string())),
        }
    }

    /// The rows that the scope sees, and the others.
    pub fn split(self) -> (Tables, Tables) {
        let split = |(table, rows): (TableId, &Vec<Row>)| rows.iter().cloned().partition(|row| self.sees(table, row));
        self.tables.iter().enumerate().map(split).unzip()
    }

    /// The row that `row` refers to by `key`.
    pub fn parent(self, key: &ForeignKey, row: &[Value]) -> Option<&'a Row> {
        self.tables[key.parent].iter().find(|parent| refers(key, row, parent))
    }
}
