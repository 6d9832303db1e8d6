//! Where the battery gets an empty database for each case.

use std::fmt::{self, Debug};

use tenantwall::{Driver, Memory, Result};

/// A named way to open an empty database.
pub struct Store {
    name: String,
    open: Box<dyn Fn() -> Result<Box<dyn Driver>>>,
}

impl Store {
    /// Any driver. Each call of `open` must give a database with no tables. The last one is dropped by then.
    pub fn new<D: Driver + 'static>(name: &str, open: impl Fn() -> Result<D> + 'static) -> Self {
        Self { name: name.into(), open: Box::new(move || Ok(Box::new(open()?))) }
    }

    /// The in-memory driver.
    pub fn memory() -> Self {
        Self::new("memory", || Ok(Memory::default()))
    }

    /// SQLite, in memory.
    #[cfg(feature = "sqlite")]
    pub fn sqlite() -> Self {
        Self::new("sqlite", || tenantwall::Sqlite::open(":memory:"))
    }

    /// PostgreSQL, in a [`Scratch`] database on the server at `url`.
    #[cfg(feature = "postgres")]
    pub fn postgres(url: &str) -> Result<Self> {
        let scratch = Scratch::create(url)?;
        Ok(Self::new("postgres", move || scratch.emptied()))
    }

    /// Its name in reports.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// An empty database.
    pub fn open(&self) -> Result<Box<dyn Driver>> {
        (self.open)()
    }
}

impl Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.name).finish()
    }
}

/// A PostgreSQL database that lasts as long as this value.
///
/// Whatever the server's defaults, it has the ICU collation `en-US` and the time zone `America/New_York`, under which
/// a query that leans on either gives wrong answers.
#[cfg(feature = "postgres")]
pub struct Scratch {
    server: String,
    name: String,
}

#[cfg(feature = "postgres")]
impl Scratch {
    /// Creates one with a new name, on the server at `url`. The user there needs the right to create databases.
    pub fn create(url: &str) -> Result<Self> {
        let name = format!("tenantwall_{:016x}", fastrand::u64(..));
        let mut server = tenantwall::Postgres::connect(url)?;
        server.execute_script(&format!(
            "CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8' LOCALE_PROVIDER icu ICU_LOCALE 'en-US'"
        ))?;
        let scratch = Self { server: url.into(), name };
        server.execute_script(&format!("ALTER DATABASE {} SET timezone = 'America/New_York'", scratch.name))?;
        Ok(scratch)
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!("{}{}dbname={}", self.server, if self.server.contains('?') { '&' } else { '?' }, self.name)
    }

    /// Drops all its tables, and connects to it.
    pub fn emptied(&self) -> Result<tenantwall::Postgres> {
        let mut driver = tenantwall::Postgres::connect(&self.url())?;
        driver.execute_script("DROP SCHEMA public CASCADE; CREATE SCHEMA public").map(|()| driver)
    }
}

#[cfg(feature = "postgres")]
impl Drop for Scratch {
    fn drop(&mut self) {
        // A server that has gone has taken the database with it, or will be cleaned by whoever restarts it.
        let _ = tenantwall::Postgres::connect(&self.server)
            .and_then(|mut server| server.execute_script(&format!("DROP DATABASE {} WITH (FORCE)", self.name)));
    }
}

#[cfg(feature = "postgres")]
impl Debug for Scratch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The server's URL may hold a password.
        f.debug_tuple("Scratch").field(&self.name).finish()
    }
}
