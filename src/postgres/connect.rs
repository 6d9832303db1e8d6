//! Opens a connection from a URL. No error here quotes the URL, which may hold a password.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use postgres::config::SslMode;
use postgres::{Client, Config};

use super::failure;
use super::tls::{Trust, connector};
use crate::{Code, Result};

pub(super) fn connect(url: &str) -> Result<Client> {
    // The postgres crate knows neither `sslrootcert` nor the modes that verify, so both are taken out of its way.
    let credentials = url.find('@').filter(|at| !url[..*at].contains('?') || !url[..*at].contains('=')).unwrap_or(0);
    let (address, query) = url[credentials..].split_once('?').unwrap_or((&url[credentials..], ""));
    let (mut mode, mut roots) = (std::env::var("PGSSLMODE").ok(), std::env::var("PGSSLROOTCERT").ok());
    let mut options = Vec::new();
    for option in query.split('&').filter(|option| !option.is_empty()) {
        match option.split_once('=') {
            Some(("sslmode", value)) => mode = Some(value.into()),
            Some(("sslrootcert", value)) => roots = Some(percent_decode_str(value).decode_utf8_lossy().into()),
            _ => options.push(option),
        }
    }
    let (ssl, trust) = match (mode.as_deref(), roots.as_deref()) {
        (Some("disable"), _) => (SslMode::Disable, Trust::Anyone),
        (Some("verify-full"), roots) | (None, roots @ Some("system")) => (SslMode::Require, Trust::Name(roots)),
        (Some("verify-ca"), roots) | (Some("require"), roots @ Some(_)) => (SslMode::Require, Trust::Issuer(roots)),
        (Some("require"), None) => (SslMode::Require, Trust::Anyone),
        (None | Some("allow" | "prefer"), _) => (SslMode::Prefer, Trust::Anyone),
        (Some(_), _) => {
            let modes = "use disable, allow, prefer, require, verify-ca or verify-full";
            return Err(Code::DatabaseError.error("the URL's `sslmode` is unknown").help(modes));
        }
    };
    let config = format!("{}{address}?{}", &url[..credentials], options.join("&")).parse::<Config>();
    let mut config = config.map_err(|_| {
        let form = "write postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=…, with any of @ : / ? # % in a password percent-encoded";
        Code::DatabaseError.error("the PostgreSQL URL is malformed, or has an option that is not known").help(form)
    })?;
    // What follows a bare `@` in a password would be taken for a host, a database or an option, and be quoted as one.
    if address.matches('@').count() > 1 {
        return Err(Code::DatabaseError
            .error("the PostgreSQL URL has more than one `@`")
            .help("write one in a password as %40"));
    }
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(30));
    }
    config
        .ssl_mode(ssl)
        .connect(connector(trust)?)
        .map_err(|error| failure(error).recoded(Code::DatabaseError).at("cannot connect to PostgreSQL"))
}
