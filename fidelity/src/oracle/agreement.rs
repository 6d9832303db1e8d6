//! A store gives the replies that the reference evaluator gives behind the same wall, and ends with the same rows.

use tenantwall_matcher::Schema;

use super::{Difference, Step, differing_rows, is_same, show};
use crate::model::Expected;

pub(crate) fn judge(schema: &Schema, expected: &Expected, reference: &Step, step: &Step) -> Option<Difference> {
    let agrees = match (&reference.reply, &step.reply) {
        (Ok(wanted), Ok(reply)) => is_same(wanted, reply),
        (Err(wanted), Err(error)) => {
            let both_apply =
                |codes: &std::collections::BTreeSet<_>| codes.contains(&wanted.code()) && codes.contains(&error.code());
            wanted.code() == error.code() || expected.reply.as_ref().is_err_and(both_apply)
        }
        _ => false,
    };
    if !agrees {
        return Some([("the reference", show(&reference.reply)), ("the store", show(&step.reply))]);
    }
    differing_rows(schema, "the reference", reference.tables.as_ref()?.as_ref().ok()?, step)
}
