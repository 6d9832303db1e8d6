//! Draws where trees.

use tenantwall_matcher::filter::Operator;
use tenantwall_matcher::schema::Type;
use tenantwall_matcher::{Json, Text};

use super::Dice;
use crate::world::Column;

/// A valid tree over these columns, in the object form, the list form or a mix of the two.
pub fn tree(dice: &mut Dice, columns: &[Column]) -> Json {
    let lists = if dice.chance(15) { 70 } else { 0 };
    Trees { dice, columns, lists }.tree(3)
}

/// A valid tree over these columns, in the object form.
pub fn object_tree(dice: &mut Dice, columns: &[Column]) -> Json {
    Trees { dice, columns, lists: 0 }.tree(3)
}

struct Trees<'a> {
    dice: &'a mut Dice,
    columns: &'a [Column],
    /// How many nodes in a hundred take the list form.
    lists: usize,
}

impl<'a> Trees<'a> {
    fn tree(&mut self, depth: usize) -> Json {
        if self.dice.chance(self.lists) {
            return self.list_form(depth);
        }
        let count = *self.dice.pick(&[1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 0]);
        let mut entries = Vec::<(Text, Json)>::new();
        for _ in 0..count {
            let (key, value) = match self.dice.below(10) {
                6 | 7 if depth > 0 => ("$or".into(), Json::List(self.branches(depth))),
                8 if depth > 0 => ("$and".into(), Json::List(self.branches(depth))),
                9 if depth > 0 => ("$not".into(), self.tree(depth - 1)),
                _ => self.field(),
            };
            if entries.iter().all(|(known, _)| *known != key) {
                entries.push((key, value));
            }
        }
        Json::Object(entries)
    }

    fn branches(&mut self, depth: usize) -> Vec<Json> {
        (0..*self.dice.pick(&[2, 2, 2, 2, 3, 3, 1, 0])).map(|_| self.tree(depth - 1)).collect()
    }

    fn list_form(&mut self, depth: usize) -> Json {
        if depth > 0 && self.dice.chance(35) {
            let branches = self.branches(depth);
            let word = self.dice.pick(&[Some("or"), Some("OR"), Some("and"), None]).filter(|_| !branches.is_empty());
            return word.map(Json::from).into_iter().chain(branches).collect();
        }
        let column = self.dice.pick(self.columns);
        let ((operator, operand), field) = (self.test(column), Json::from(&column.name));
        Json::List(match self.dice.any(operator.words()) {
            Some(word) if self.dice.chance(20) => vec![field, word.to_uppercase().as_str().into(), operand],
            Some(word) => vec![field, (*word).into(), operand],
            None => vec![field, (*self.dice.pick(&["is_null", "is_not_null"])).into()],
        })
    }

    fn field(&mut self) -> (Text, Json) {
        let column = self.dice.pick(self.columns);
        let (first, second) = (self.test(column), self.dice.chance(12).then(|| self.test(column)));
        let tests = match (first, second) {
            ((Operator::Eq, operand), None) if self.dice.chance(50) => return (column.name.clone(), operand),
            (first, Some(second)) if first.0 != second.0 => vec![first, second],
            (first, _) => vec![first],
        };
        (column.name.clone(), Json::object(tests.into_iter().map(|(operator, operand)| (operator.name(), operand))))
    }

    fn test(&mut self, column: &Column) -> (Operator, Json) {
        use Operator as O;
        let ty = column.domain.ty;
        let operator = *match self.dice.below(10) {
            _ if !ty.is_comparable() => self.dice.pick(&[O::Null, O::Exists]),
            5..9 if ty == Type::Text => self.dice.pick(&[
                O::Contains,
                O::NotContains,
                O::ContainsFolded,
                O::StartsWith,
                O::EndsWith,
                O::Like,
                O::Like,
                O::LikeFolded,
            ]),
            9 => self.dice.pick(&[O::Null, O::Exists]),
            _ => {
                self.dice.pick(&[O::Eq, O::Eq, O::Ne, O::Ne, O::Gt, O::Gte, O::Lt, O::Lte, O::Between, O::In, O::NotIn])
            }
        };
        let operand = match operator {
            O::Eq | O::Ne if self.dice.chance(12) => Json::Null,
            O::Eq | O::Ne | O::Gt | O::Gte | O::Lt | O::Lte => self.comparand(column),
            O::Between => Json::List(vec![self.value(column), self.value(column)]),
            O::In | O::NotIn => (0..self.dice.below(5)).map(|_| self.value(column)).collect(),
            O::Null | O::Exists => Json::Bool(self.dice.chance(50)),
            O::Like | O::LikeFolded => self.pattern(column).as_str().into(),
            O::Contains | O::NotContains | O::StartsWith | O::EndsWith => self.fragment(column).as_str().into(),
            O::ContainsFolded => {
                Some(self.fragment(column)).filter(|text| !text.is_empty()).as_deref().unwrap_or("a").into()
            }
        };
        (operator, operand)
    }

    fn value(&mut self, column: &Column) -> Json {
        match self.dice.below(10) {
            8 => self.dice.pick(&column.domain.stored),
            9 if !column.domain.beside.is_empty() => self.dice.pick(&column.domain.beside),
            _ => self.dice.pick(&column.pool),
        }
        .clone()
    }

    fn comparand(&mut self, column: &Column) -> Json {
        let ty = column.domain.ty;
        let is_dated = matches!(ty, Type::Date | Type::Timestamp);
        if !self.dice.chance(if is_dated { 40 } else { 20 }) {
            return self.value(column);
        }
        let is_alike = |other: Type| other == ty || other.is_number() && ty.is_number();
        let other = self.other(|other| is_alike(other.domain.ty) && other.name != column.name).unwrap_or(column);
        let mut reference = vec![("$field", Json::from(&other.name))];
        if is_dated && self.dice.chance(60) {
            reference.push(match self.other(|other| other.domain.ty.is_number()).filter(|_| self.dice.chance(60)) {
                Some(days) => ("addDays", Json::object([("$field", Json::from(&days.name))])),
                None => ("addDays", Json::Integer(*self.dice.pick(&[1, -1, 0, 2, 31, 4_000_000, i64::MIN]))),
            });
        }
        Json::object(reference)
    }

    fn other(&mut self, fits: impl Fn(&Column) -> bool) -> Option<&'a Column> {
        self.dice.any(self.columns.iter().filter(|column| fits(column)))
    }

    /// The characters of one of the column's texts, perhaps in the other case.
    fn characters(&mut self, column: &Column) -> Vec<char> {
        let value = self.value(column);
        let text = value.as_str().unwrap_or_default();
        match self.dice.below(6) {
            4 => text.to_uppercase().chars().collect(),
            5 => text.to_lowercase().chars().collect(),
            _ => text.chars().collect(),
        }
    }

    fn fragment(&mut self, column: &Column) -> String {
        let characters = self.characters(column);
        let start = self.dice.below(characters.len());
        characters[start..].iter().take(1 + self.dice.below(3)).collect()
    }

    fn pattern(&mut self, column: &Column) -> String {
        let mut pattern = String::from(*self.dice.pick(&["", "", "%"]));
        for character in self.characters(column) {
            match self.dice.below(10) {
                6 => pattern.push('_'),
                7 => pattern.push('%'),
                8 => pattern.extend(['\\', character]),
                9 if character != '\\' => pattern.push(character),
                _ if "%_\\".contains(character) => pattern.extend(['\\', character]),
                _ => pattern.push(character),
            }
        }
        pattern + self.dice.pick(&["", "", "", "%", "%", "_", "%_%"])
    }
}
