//! The promise itself: a request through the wall equals the same request with no wall on a copy of the visible rows.
//!
//! The promise allows a refusal, which a wall that refused everything would keep. So the [`Model`](crate::Model) also
//! knows which refusals are due, and any other fails. Neither it nor this file imports anything from the wall.

use tenantwall_matcher::Schema;

use super::{Difference, Step, differing_rows, is_same, show};
use crate::model::Expected;

pub(crate) fn judge(schema: &Schema, expected: &Expected, step: &Step) -> Option<Difference> {
    let wanted = match (&expected.reply, &step.reply) {
        (Ok(wanted), Ok(reply)) if is_same(wanted, reply) => None,
        (Err(codes), Err(error)) if codes.contains(&error.code()) => None,
        (Ok(wanted), _) => Some(wanted.to_string()),
        (Err(codes), _) => Some(codes.iter().map(|code| code.as_str()).collect::<Vec<_>>().join(" or ")),
    };
    match wanted {
        Some(wanted) => Some([("the contract", wanted), ("the store", show(&step.reply))]),
        None => differing_rows(schema, "the contract", &expected.after, step),
    }
}
