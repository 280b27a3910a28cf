//! Disjoint sets of numbers.

pub struct Sets {
    parents: Vec<usize>,
}

impl Sets {
    /// Each number below `len` by itself.
    pub fn new(len: usize) -> Self {
        Self { parents: (0..len).collect() }
    }

    /// The one member that stands for the set of `member`.
    pub fn leader(&mut self, mut member: usize) -> usize {
        while self.parents[member] != member {
            self.parents[member] = self.parents[self.parents[member]];
            member = self.parents[member];
        }
        member
    }

    pub fn join(&mut self, members: impl IntoIterator<Item = usize>) {
        let mut first = None;
        for member in members {
            let leader = self.leader(member);
            self.parents[leader] = *first.get_or_insert(leader);
        }
    }

    /// For each number, its leader.
    pub fn into_leaders(mut self) -> Vec<usize> {
        (0..self.parents.len()).map(|member| self.leader(member)).collect()
    }
}
