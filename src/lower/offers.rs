//! Lets a recipe leave a choice open. It then runs once for each way to choose.

/// The most fragments that are made of one primitive.
const MOST_OFFERS: usize = 48;

/// One of `count` ways.
struct Choice {
    name: &'static str,
    taken: usize,
    count: usize,
}

/// The choices of a recipe's current run, in the order in which it meets them.
#[derive(Default)]
pub(super) struct Choices {
    made: Vec<Choice>,
    /// How many of them this run has met.
    met: usize,
    runs: usize,
}

impl Choices {
    /// Which of `count` ways to take. A run takes the same wherever it meets `name`, so that a
    /// recipe with many parts does not multiply its offers.
    pub fn take(&mut self, name: &'static str, count: usize) -> usize {
        if let Some(choice) = self.made[..self.met].iter().find(|choice| choice.name == name) {
            return choice.taken.min(count - 1);
        }
        if count == 1 {
            return 0;
        }
        if self.met == self.made.len() {
            self.made.push(Choice { name, taken: 0, count });
        }
        let choice = &mut self.made[self.met];
        *choice = Choice { name, taken: choice.taken.min(count - 1), count };
        self.met += 1;
        choice.taken
    }

    /// Goes on to the next combination, if there is one.
    pub fn advance(&mut self) -> bool {
        self.made.truncate(std::mem::take(&mut self.met));
        self.runs += 1;
        while let Some(last) = self.made.last_mut() {
            last.taken += 1;
            if last.taken < last.count {
                return self.runs < MOST_OFFERS;
            }
            self.made.pop();
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(recipe: impl Fn(&mut Choices) -> Vec<usize>) -> Vec<Vec<usize>> {
        let mut choices = Choices::default();
        let mut runs = vec![recipe(&mut choices)];
        while choices.advance() {
            runs.push(recipe(&mut choices));
        }
        runs
    }

    #[test]
    fn a_later_choice_may_depend_on_an_earlier_one() {
        let recipe = |choices: &mut Choices| {
            let first = choices.take("first", 3);
            vec![first, choices.take("second", [2, 1, 3][first])]
        };
        assert_eq!(runs(recipe), [[0, 0], [0, 1], [1, 0], [2, 0], [2, 1], [2, 2]]);
    }

    #[test]
    fn the_parts_of_a_recipe_choose_alike() {
        let recipe = |choices: &mut Choices| [3, 3, 2].map(|count| choices.take("", count)).into();
        assert_eq!(runs(recipe), [[0, 0, 0], [1, 1, 1], [2, 2, 1]]);
    }

    #[test]
    fn the_offers_are_limited() {
        assert_eq!(runs(|choices| vec![choices.take("", 1000)]).len(), MOST_OFFERS);
    }
}
