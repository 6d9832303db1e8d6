//! SQLite's errors, under the contract's codes.

use rusqlite::ffi;

use crate::{Code, Error};

#[cold]
pub(crate) fn failure(error: impl std::borrow::Borrow<rusqlite::Error>) -> Error {
    // The error's own text would quote the whole statement.
    let (code, cause) = match error.borrow() {
        rusqlite::Error::SqliteFailure(failure, cause) => {
            (i32::from(failure.extended_code), cause.clone().unwrap_or_else(|| failure.to_string()))
        }
        rusqlite::Error::SqlInputError { error, msg, .. } => (i32::from(error.extended_code), msg.clone()),
        other => (other.sqlite_extended_error_code().unwrap_or(0), other.to_string()),
    };
    let code = match code {
        ffi::SQLITE_CONSTRAINT_UNIQUE | ffi::SQLITE_CONSTRAINT_PRIMARYKEY | ffi::SQLITE_CONSTRAINT_ROWID => {
            Code::UniqueViolation
        }
        ffi::SQLITE_CONSTRAINT_FOREIGNKEY => Code::ForeignKeyViolation,
        // This is how RESTRICT fails.
        ffi::SQLITE_CONSTRAINT_TRIGGER if cause.starts_with("FOREIGN KEY") => Code::ForeignKeyViolation,
        ffi::SQLITE_CONSTRAINT_NOTNULL => Code::NotNullViolation,
        ffi::SQLITE_CONSTRAINT_CHECK => Code::CheckViolation,
        ffi::SQLITE_CONSTRAINT_DATATYPE | ffi::SQLITE_MISMATCH => Code::InvalidValue,
        ffi::SQLITE_TOOBIG => Code::LimitExceeded,
        _ if cause.starts_with("a sum is too large") => Code::InvalidValue,
        _ if matches!(code & 0xff, ffi::SQLITE_BUSY | ffi::SQLITE_LOCKED) => {
            return Code::DatabaseError.error(cause).help("another connection holds the file; try again");
        }
        _ => Code::DatabaseError,
    };
    let is_unknown_name = ["no such table", "no such column", "has no column named", "does not match any"]
        .iter()
        .any(|words| cause.contains(words));
    if is_unknown_name { code.error(cause).unknown_name() } else { code.error(cause) }
}
