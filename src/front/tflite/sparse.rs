//! Expands a sparse constant.

use super::subgraph::{Level, Sparsity};
use crate::model::{TensorType, element_count};

/// What one level's index means in the dense tensor.
struct Axis {
    size: usize,
    stride: usize,
}

/// The dense data of a tensor whose stored elements are `values`, or what is wrong.
pub(super) fn expand(
    ty: &TensorType,
    sparsity: &Sparsity,
    values: &[u8],
    dense: &mut [u8],
) -> Result<(), String> {
    let size = ty.data_type().size();
    let axes = axes(ty.shape(), sparsity).ok_or_else(|| {
        format!("has a sparse layout that does not fit its shape {:?}", ty.shape())
    })?;
    let places = places(&axes, &sparsity.levels, values.len() / size)
        .filter(|places| places.len() * size == values.len())
        .ok_or_else(|| format!("has sparse indexes that do not fit its {} bytes", values.len()))?;
    for (place, value) in places.into_iter().zip(values.chunks_exact(size)) {
        dense[place * size..][..size].copy_from_slice(value);
    }
    Ok(())
}

fn axes(shape: &[usize], sparsity: &Sparsity) -> Option<Vec<Axis>> {
    let Sparsity { traversal_order: order, block_map, levels } = sparsity;
    let count = shape.len() + block_map.len();
    if block_map.len() > shape.len() || order.len() != count || levels.len() != count {
        return None;
    }
    let level_of = |axis: usize| order.iter().position(|&named| named == axis as i32);
    let whole = |axis: usize| Axis { size: shape[axis], stride: element_count(&shape[axis + 1..]) };
    let mut axes: Vec<_> = (0..shape.len()).map(whole).collect();
    for &along in block_map {
        let Level::Dense(size @ 1..) = levels[level_of(axes.len())?] else { return None };
        let size = size as usize;
        let outer = axes[..shape.len()].get_mut(usize::try_from(along).ok()?)?;
        if outer.size < size || !outer.size.is_multiple_of(size) {
            return None;
        }
        let stride = outer.stride;
        *outer = Axis { size: outer.size / size, stride: stride * size };
        axes.push(Axis { size, stride });
    }
    // Taking each axis out shows that the order names it once.
    let mut axes: Vec<_> = axes.into_iter().map(Some).collect();
    order.iter().map(|&axis| axes.get_mut(usize::try_from(axis).ok()?)?.take()).collect()
}

/// A bound on what [`expand`] allocates: the places of two levels, one of them in a list that grows.
pub(super) fn working_bytes(ty: &TensorType, sparsity: &Sparsity, data: &[u8]) -> usize {
    let most = most_nodes(&sparsity.levels, data.len() / ty.data_type().size());
    most.saturating_mul(4 * size_of::<usize>())
}

/// Each node leads to a segment or an element, so no valid level has more.
fn most_nodes(levels: &[Level], stored: usize) -> usize {
    let listed = |level: &Level| match level {
        Level::Dense(_) => 0,
        Level::Compressed { segments, .. } => segments.len(),
    };
    levels.iter().map(listed).fold(stored, usize::max)
}

/// Where each of the `stored` elements belongs.
fn places(axes: &[Axis], levels: &[Level], stored: usize) -> Option<Vec<usize>> {
    let most = most_nodes(levels, stored);
    let mut nodes = vec![0];
    for (&Axis { size, stride }, level) in axes.iter().zip(levels) {
        let mut children = Vec::new();
        match level {
            Level::Dense(given) => {
                if usize::try_from(*given) != Ok(size) || nodes.len().checked_mul(size)? > most {
                    return None;
                }
                for node in nodes {
                    children.extend((0..size).map(|index| node + index * stride));
                }
            }
            Level::Compressed { segments, indices } => {
                if segments.len() != nodes.len() + 1 || segments[0] != 0 || !segments.is_sorted() {
                    return None;
                }
                for (node, ends) in nodes.into_iter().zip(segments.windows(2)) {
                    for &index in indices.get(ends[0] as usize..ends[1] as usize)? {
                        let index = usize::try_from(index).ok().filter(|&index| index < size)?;
                        children.push(node + index * stride);
                    }
                }
            }
        }
        nodes = children;
    }
    Some(nodes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::DataType;

    fn compressed(segments: &[i32], indices: &[i32]) -> Level {
        Level::Compressed { segments: segments.to_vec(), indices: indices.to_vec() }
    }

    fn dense(order: &[i32], blocks: &[i32], levels: &[Level], values: &[u8]) -> Option<Vec<u8>> {
        let sparsity = Sparsity {
            traversal_order: order.to_vec(),
            block_map: blocks.to_vec(),
            levels: levels.to_vec(),
        };
        let ty = TensorType::new(DataType::U8, [2, 4]);
        let mut dense = vec![0; 8];
        expand(&ty, &sparsity, values, &mut dense).ok().map(|()| dense)
    }

    #[test]
    fn expands_rows_columns_and_blocks() {
        let rows = [Level::Dense(2), compressed(&[0, 2, 3], &[0, 3, 1])];
        assert_eq!(dense(&[0, 1], &[], &rows, &[1, 2, 3]).unwrap(), [1, 0, 0, 2, 0, 3, 0, 0]);
        let columns = [compressed(&[0, 1], &[2]), Level::Dense(2)];
        assert_eq!(dense(&[1, 0], &[], &columns, &[5, 6]).unwrap(), [0, 0, 5, 0, 0, 0, 6, 0]);
        let blocks = [Level::Dense(2), compressed(&[0, 1, 2], &[1, 0]), Level::Dense(2)];
        assert_eq!(
            dense(&[0, 1, 2], &[1], &blocks, &[1, 2, 3, 4]).unwrap(),
            [0, 0, 1, 2, 3, 4, 0, 0]
        );
    }

    #[test]
    fn refuses_layouts_that_contradict_themselves() {
        let cases = [
            ([0, 0], Level::Dense(2), compressed(&[0, 1, 2], &[0, 1])),
            ([0, 2], Level::Dense(2), compressed(&[0, 1, 2], &[0, 1])),
            ([0, 1], Level::Dense(3), compressed(&[0, 1, 2], &[0, 1])),
            ([0, 1], Level::Dense(2), compressed(&[0, 1, 2], &[0, 4])),
            ([0, 1], Level::Dense(2), compressed(&[0, 1, 2], &[0, -1])),
            ([0, 1], Level::Dense(2), compressed(&[0, 2, 1], &[0, 1])),
            ([0, 1], Level::Dense(2), compressed(&[0, 1, 3], &[0, 1])),
            ([0, 1], Level::Dense(2), compressed(&[0, 1, 1], &[0, 1])),
            ([0, 1], Level::Dense(2), compressed(&[], &[])),
        ];
        for (order, outer, inner) in cases {
            let levels = [outer, inner];
            assert_eq!(dense(&order, &[], &levels, &[1, 2]), None, "{order:?} {levels:?}");
        }
    }
}
