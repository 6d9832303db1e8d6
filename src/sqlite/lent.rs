//! The wrapper on a connection that is only borrowed, so that several statements can be open on it at once.

use std::ops::{Deref, DerefMut};

use rusqlite::Connection;

use super::SqliteEngine;
use crate::database::Database;
use crate::walled::{Access, Home};
use crate::{Sqlite, Walled};

type Twin<'a> = Walled<Database<SqliteEngine<&'a Connection>>>;

/// Stands in for the wrapper, and gives it back what has changed when it is dropped.
pub(crate) struct Lent<'a> {
    twin: Twin<'a>,
    home: Home<'a>,
    depth: &'a mut usize,
}

impl<'a> Lent<'a> {
    /// Also tells the connection's `tenantwall_tenant` function whose statements it will run.
    #[inline]
    pub fn new(db: &'a mut Walled<Sqlite>, access: &Access) -> (&'a Connection, Self) {
        let (driver, mut home) = db.split();
        let (depth, twin) =
            driver.split(|engine| SqliteEngine { connection: &engine.connection, lists: engine.lists.clone() });
        twin.engine.lists.set_scope(if let Access::Scope(scope) = access { Some(scope.clone()) } else { None });
        (twin.engine.connection, Self { twin: home.lend(twin), home, depth })
    }
}

impl Drop for Lent<'_> {
    #[inline]
    fn drop(&mut self) {
        *self.depth = crate::Driver::depth(&self.twin.driver);
        self.home.take_back(&mut self.twin);
    }
}

impl<'a> Deref for Lent<'a> {
    type Target = Twin<'a>;

    fn deref(&self) -> &Twin<'a> {
        &self.twin
    }
}

impl DerefMut for Lent<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.twin
    }
}
