//! Places a graph's vertices in rows and columns, in time that grows about as its edges do.
//!
//! A vertex keeps its column to itself down to the row of its last reader. So each edge can run
//! straight down that column and turn just above its reader, and none passes behind a vertex.

use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub row: usize,
    pub column: usize,
}

/// `sources` has for each vertex the earlier ones that it reads from.
pub fn lay_out(sources: &[&[usize]]) -> Vec<Cell> {
    let mut readers = vec![Vec::new(); sources.len()];
    for (vertex, own) in sources.iter().enumerate() {
        own.iter().for_each(|&source| readers[source].push(vertex));
    }
    let rows = rows(sources, &readers);
    let mut by_row = vec![Vec::new(); rows.iter().max().map_or(0, |last| last + 1)];
    rows.iter().enumerate().for_each(|(vertex, &row)| by_row[row].push(vertex));

    let (mut columns, mut free) = (vec![0; sources.len()], FreeColumns::default());
    let mut freed_at = vec![Vec::new(); by_row.len() + 1];
    for (row, vertices) in by_row.iter().enumerate() {
        free.between.extend(&freed_at[row]);
        // Chains stay straight, so those that can stand below a source choose first.
        let mut others = Vec::new();
        for &vertex in vertices {
            let above = sources[vertex].iter().map(|&source| columns[source]);
            match above.clone().filter(|column| free.between.contains(column)).min() {
                Some(column) => columns[vertex] = free.take_nearest(column),
                None => others.push((above.max().unwrap_or(0), vertex)),
            }
        }
        others.sort_unstable();
        for (wanted, vertex) in others {
            columns[vertex] = free.take_nearest(wanted);
        }
        for &vertex in vertices {
            let last_read = readers[vertex].iter().map(|&reader| rows[reader]).max();
            freed_at[last_read.unwrap_or(row + 1)].push(columns[vertex]);
        }
    }
    rows.into_iter().zip(columns).map(|(row, column)| Cell { row, column }).collect()
}

/// A vertex stands right below its sources. But a branch that only leads into the rest, such as a
/// second input with its conversion, moves down to its reader, and so holds no column till there.
fn rows(sources: &[&[usize]], readers: &[Vec<usize>]) -> Vec<usize> {
    let (mut rows, mut only_leads_in) = (Vec::<usize>::new(), Vec::<bool>::new());
    for own in sources {
        rows.push(own.iter().map(|&source| rows[source] + 1).max().unwrap_or(0));
        only_leads_in.push(own.iter().all(|&it| only_leads_in[it] && readers[it].len() == 1));
    }
    for vertex in (0..sources.len()).rev().filter(|&vertex| only_leads_in[vertex]) {
        if let Some(first_read) = readers[vertex].iter().map(|&reader| rows[reader]).min() {
            rows[vertex] = first_read - 1;
        }
    }
    rows
}

#[derive(Default)]
struct FreeColumns {
    between: BTreeSet<usize>,
    /// This one and all after it are free too.
    first_unused: usize,
}

impl FreeColumns {
    fn take_nearest(&mut self, wanted: usize) -> usize {
        let right = self.between.range(wanted..).next().copied().unwrap_or(self.first_unused);
        let left = self.between.range(..wanted).next_back().copied();
        let column = left.filter(|left| wanted - left < right - wanted).unwrap_or(right);
        if !self.between.remove(&column) {
            self.first_unused += 1;
        }
        column
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn places(sources: &[&[usize]]) -> Vec<[usize; 2]> {
        lay_out(sources).iter().map(|cell| [cell.row, cell.column]).collect()
    }

    #[test]
    fn a_residual_block_steps_aside_and_comes_back() {
        let expected = [[0, 0], [1, 1], [2, 1], [3, 0], [4, 0]];
        assert_eq!(places(&[&[], &[0], &[1], &[0, 2], &[3]]), expected);
    }

    #[test]
    fn a_late_input_stands_near_its_reader() {
        let found = places(&[&[], &[], &[1], &[0], &[3], &[4], &[2, 5]]);
        assert_eq!([found[1], found[2], found[6]], [[2, 1], [3, 1], [4, 0]]);
    }

    #[test]
    fn edges_lead_down_and_pass_behind_no_vertex() {
        let mut random = fastrand::Rng::with_seed(22);
        for _ in 0..200 {
            let sources = Vec::from_iter((0..60).map(|vertex: usize| {
                let count = random.usize(..4).min(vertex);
                Vec::from_iter((0..count).map(|_| random.usize(vertex.saturating_sub(9)..vertex)))
            }));
            let cells = lay_out(&Vec::from_iter(sources.iter().map(Vec::as_slice)));
            let taken: HashSet<_> = cells.iter().copied().collect();
            assert_eq!(taken.len(), cells.len());
            for (reader, own) in cells.iter().zip(&sources) {
                for Cell { row, column } in own.iter().map(|&source| cells[source]) {
                    assert!(row < reader.row);
                    assert!(
                        (row + 1..reader.row).all(|row| !taken.contains(&Cell { row, column }))
                    );
                }
            }
        }
    }
}
