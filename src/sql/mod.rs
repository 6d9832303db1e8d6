//! Raw SQL behind the wall, with the drivers' own method names, parameter traits and row types.
//!
//! An application moves over by changing the line that opens its connection, the line that names its tenant, and
//! its error type.

#[cfg(feature = "postgres")]
pub mod postgres;
#[cfg(feature = "sqlite")]
pub mod sqlite;
#[cfg(feature = "tokio-postgres")]
pub mod tokio_postgres;

use crate::Code;

/// Why a statement failed. `E` is the driver's own error, which converts to this one.
#[derive(Debug, thiserror::Error)]
pub enum Error<E> {
    /// The wall refused it, before it ran or from inside it.
    #[error(transparent)]
    Refused(crate::Error),
    /// The driver or the database failed, as it would have with no wall. The code is the contract's for that.
    #[error("{1}")]
    Driver(Code, #[source] E),
}

impl<E> Error<E> {
    /// The kind of error, whoever raised it.
    pub fn code(&self) -> Code {
        match self {
            Self::Refused(error) => error.code(),
            Self::Driver(code, _) => *code,
        }
    }

    /// The driver's own error, if it is one.
    pub fn driver(&self) -> Option<&E> {
        if let Self::Driver(_, error) = self { Some(error) } else { None }
    }

    /// Sorts a driver's error, given what the tree path would have made of it.
    fn sorted(error: E, translated: &crate::Error) -> Self {
        crate::rewrite::refusal(translated.detail().cause())
            .map_or_else(|| Self::Driver(translated.code(), error), Self::Refused)
    }
}

impl<E> From<crate::Error> for Error<E> {
    fn from(error: crate::Error) -> Self {
        Self::Refused(error)
    }
}

/// The methods of a `Transaction`, which holds a `$handle` and finds the wrapper in it by `$db`.
macro_rules! transaction_guard {
    ($field:ident: $handle:ident $(<$link:ident>)?, |$name:ident| $db:expr) => {
        impl<$($link: Link)?> Transaction<'_, '_, $($link)?> {
            /// Commits it. If a statement has failed in it, this rolls it back and is `TRANSACTION_FAILED`.
            pub fn commit(mut self) -> Result<()> {
                let $name = &mut *self.$field;
                $db.usable()?;
                self.is_open = false;
                Ok($db.commit()?)
            }

            /// Undoes it.
            pub fn rollback(mut self) -> Result<()> {
                self.is_open = false;
                let $name = &mut *self.$field;
                Ok($db.rollback()?)
            }
        }

        impl<$($link: Link)?> Drop for Transaction<'_, '_, $($link)?> {
            fn drop(&mut self) {
                let $name = &mut *self.$field;
                if self.is_open {
                    // A connection that cannot roll back has lost the transaction anyway.
                    let _ = $db.rollback();
                }
            }
        }

        impl<'a, $($link: Link)?> Deref for Transaction<'_, 'a, $($link)?> {
            type Target = $handle<'a, $($link)?>;

            fn deref(&self) -> &Self::Target {
                self.$field
            }
        }

        impl<$($link: Link)?> DerefMut for Transaction<'_, '_, $($link)?> {
            fn deref_mut(&mut self) -> &mut Self::Target {
                self.$field
            }
        }
    };
}

use transaction_guard;
