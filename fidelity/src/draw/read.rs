//! Draws what a read says besides its filter.

use tenantwall_matcher::Json;
use tenantwall_matcher::operation::Granularity;
use tenantwall_matcher::request::Function;
use tenantwall_matcher::schema::Type;

use super::domain::list;
use super::{Dice, Domain, tree};
use crate::world::Column;

/// Some keys of a request.
pub(super) type Keys = Vec<(&'static str, Json)>;

pub(super) fn read(dice: &mut Dice, columns: &[Column]) -> Keys {
    let (op, mut keys) = match dice.below(10) {
        0..4 => ("find", [fields(dice, columns), order(dice, columns), window(dice)].concat()),
        4 => ("findOne", [fields(dice, columns), order(dice, columns)].concat()),
        5 => ("count", Vec::new()),
        6 => ("distinct", vec![("field", name(comparable(dice, columns)))]),
        _ => ("aggregate", aggregate(dice, columns)),
    };
    keys.insert(0, ("op", op.into()));
    keys.extend((!dice.chance(if op == "find" { 10 } else { 35 })).then(|| ("where", tree(dice, columns))));
    keys
}

fn name(column: &Column) -> Json {
    Json::from(&column.name)
}

fn comparable<'a>(dice: &mut Dice, columns: &'a [Column]) -> &'a Column {
    dice.any(columns.iter().filter(|column| column.domain.ty.is_comparable())).unwrap_or(&columns[0])
}

fn fields(dice: &mut Dice, columns: &[Column]) -> Keys {
    let fields = dice.chance(25).then(|| dice.several(1, 3, |dice| name(dice.pick(columns))));
    fields.map(|fields| ("fields", Json::List(fields))).into_iter().collect()
}

fn order(dice: &mut Dice, columns: &[Column]) -> Keys {
    let sort = |dice: &mut Dice| {
        Json::object([("field", name(comparable(dice, columns))), ("order", (*dice.pick(&["asc", "desc"])).into())])
    };
    dice.chance(50).then(|| ("orderBy", Json::List(dice.several(1, 2, sort)))).into_iter().collect()
}

fn window(dice: &mut Dice) -> Keys {
    let mut count =
        |key, percent| dice.chance(percent).then(|| (key, Json::Integer(*dice.pick(&[1, 2, 3, 1, 2, 0, i64::MAX]))));
    [count("limit", 30), count("offset", 15)].into_iter().flatten().collect()
}

fn aggregate(dice: &mut Dice, columns: &[Column]) -> Keys {
    let mut result = Vec::new();
    let groups = dice.several(0, 2, |dice| {
        let column = comparable(dice, columns);
        let mut output = Column { name: format!("group{}", result.len()).into(), ..column.clone() };
        let mut group = vec![("field", name(column)), ("alias", name(&output))];
        if matches!(column.domain.ty, Type::Date | Type::Timestamp) && dice.chance(80) {
            group.push(("dateGranularity", dice.pick(Granularity::ALL).name().into()));
            output = Column::new(&output.name, Domain::declared("DATE"), Domain::declared("DATE").stored.clone());
        }
        result.push(output);
        Json::object(group)
    });
    let aggregations = dice.several(1, 3, |dice| {
        let (function, column) = match *dice.pick(Function::ALL) {
            Function::Count => (Function::Count, dice.chance(60).then(|| dice.pick(columns))),
            adding @ (Function::Sum | Function::Avg) => {
                match dice.any(columns.iter().filter(|column| column.domain.summable)) {
                    Some(column) => (adding, Some(column)),
                    None => (Function::Count, None),
                }
            }
            function => (function, Some(comparable(dice, columns))),
        };
        let alias = format!("measure{}", result.len());
        result.push(match column.filter(|column| column.domain.ty != Type::Boolean) {
            Some(column) if matches!(function, Function::Min | Function::Max) => {
                Column { name: alias.as_str().into(), ..column.clone() }
            }
            _ => Column::new(&alias, Domain::declared("INTEGER"), list("[0, 1, 2, 3]")),
        });
        let keys = [("function", function.name().into()), ("alias", alias.as_str().into())];
        Json::object(keys.into_iter().chain(column.map(|column| ("field", name(column)))))
    });
    let mut keys = vec![("groupBy", Json::List(groups)), ("aggregations", Json::List(aggregations))];
    keys.extend(dice.chance(25).then(|| ("having", tree(dice, &result))));
    [keys, order(dice, &result), window(dice)].concat()
}
