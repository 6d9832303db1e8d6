//! `sslmode` and passwords, against clusters that these tests start for themselves.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;
use tenantwall::{Code, Postgres, Result, Walled};

use crate::support::{assert_says, logged, policy, refused, setting};

const PASSWORD: &str = "hunter2";
const NOBODY: u32 = 65534;

/// A server on loopback that wants a password, and has a certificate for `localhost` from `root.crt`.
struct Cluster {
    folder: TempDir,
    port: u16,
}

impl Cluster {
    fn start(ssl: &str) -> Self {
        let folder = TempDir::new_in("/tmp").unwrap();
        // PostgreSQL refuses to run as root.
        if folder.path().metadata().unwrap().uid() == 0 {
            std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let cluster = Self { folder, port };
        fs::write(cluster.path("password"), PASSWORD).unwrap();
        let certify = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
        let leaf =
            "-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost -CA root.crt -CAkey root.key";
        for (name, more) in [("root", ""), ("stranger", ""), ("server", leaf)] {
            cluster.must("openssl", &format!("{certify} -subj /CN={name} -keyout {name}.key -out {name}.crt {more}"));
        }
        cluster.must(&program("initdb"), "-D data -U app -A scram-sha-256 --pwfile password --no-sync --locale C");
        let settings = format!(
            "listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = ''\nfsync = off\nssl = {ssl}\n\
             ssl_cert_file = '../server.crt'\nssl_key_file = '../server.key'\n"
        );
        fs::write(cluster.path("data/postgresql.conf"), settings).unwrap();
        cluster.must(&program("pg_ctl"), "-D data -l log start");
        cluster
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    fn run(&self, program: &str, arguments: &str) -> Output {
        let owner = self.folder.path().metadata().unwrap();
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(&self.folder).uid(owner.uid()).gid(owner.gid());
        command.output().unwrap_or_else(|cause| panic!("cannot run {program}: {cause}"))
    }

    fn must(&self, program: &str, arguments: &str) {
        let output = self.run(program, arguments);
        assert!(output.status.success(), "{program} {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    }

    /// Connects, and asks the server whether the connection is encrypted.
    fn is_encrypted(&self, host: &str, options: &str) -> Result<bool> {
        let url = format!("postgres://app:{PASSWORD}@{host}:{}/postgres?{options}", self.port);
        let mut db = Walled::new(Postgres::connect(&url)?, &policy(""))?;
        let mut system = db.system("test");
        system.migrate("CREATE OR REPLACE VIEW me AS SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")?;
        Ok(system.find("me").all::<(bool,)>()?[0].0)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.run(&program("pg_ctl"), "-D data -m immediate stop");
    }
}

fn program(name: &str) -> String {
    Path::new(&setting("PG_BIN")).join(name).display().to_string()
}

#[test]
fn each_sslmode_asks_for_what_it_does_in_libpq() {
    let cluster = Cluster::start("on");
    let trusting = |mode, root| format!("sslmode={mode}&sslrootcert={}", cluster.path(root));
    assert_eq!(cluster.is_encrypted("127.0.0.1", "sslmode=disable"), Ok(false));
    for options in ["", "sslmode=allow", "sslmode=prefer", "sslmode=require", &trusting("verify-ca", "root.crt")] {
        assert_eq!(cluster.is_encrypted("127.0.0.1", options), Ok(true), "{options}");
    }
    assert_eq!(cluster.is_encrypted("localhost", &trusting("verify-full", "root.crt")), Ok(true));

    for (host, options, cause) in [
        ("127.0.0.1", trusting("verify-full", "root.crt"), "not valid for name"),
        ("localhost", trusting("verify-full", "stranger.crt"), "UnknownIssuer"),
        ("localhost", trusting("verify-ca", "stranger.crt"), "UnknownIssuer"),
        ("localhost", trusting("require", "stranger.crt"), "UnknownIssuer"),
        ("localhost", "sslmode=verify-full".into(), "UnknownIssuer"),
        ("localhost", trusting("verify-full", "missing.crt"), "missing.crt"),
        ("localhost", "sslmode=verify".into(), "`sslmode` is unknown"),
    ] {
        assert_says(&refused(cluster.is_encrypted(host, &options), Code::DatabaseError), &[cause]);
    }
}

#[test]
fn a_mode_that_needs_tls_never_falls_back_and_no_error_shows_the_password() {
    let cluster = Cluster::start("off");
    assert_eq!(cluster.is_encrypted("127.0.0.1", "sslmode=prefer"), Ok(false));
    for mode in ["require", "verify-ca", "verify-full"] {
        assert_says(
            &refused(cluster.is_encrypted("localhost", &format!("sslmode={mode}")), Code::DatabaseError),
            &["TLS"],
        );
    }

    let server = format!("127.0.0.1:{}", cluster.port);
    let log = logged(|| {
        for url in [
            format!("postgres://app:wrong-{PASSWORD}@{server}/postgres"),
            format!("postgres://app:{PASSWORD}@{server}/missing"),
            format!("postgres://app:{PASSWORD}@{server}/postgres?nonsense=1"),
            format!("postgres://app:{PASSWORD}@{server}x/postgres"),
            format!("postgres://app:x@{PASSWORD}@{server}/postgres"),
            format!("postgres://app:x/{PASSWORD}@{server}/postgres"),
            format!("postgres://app:x?{PASSWORD}@{server}/postgres"),
            format!("postgres://{server}/postgres?user=app&password=wrong-{PASSWORD}"),
        ] {
            let error = Postgres::connect(&url).unwrap_err();
            assert!(!format!("{error} {error:?}").contains(PASSWORD), "{url}: {error}");
        }
    });
    assert!(!log.contains(PASSWORD), "{log}");
}
