//! Matrix products, as `multiply.wgsl` takes them.

use crate::backend::gpu::source::{Preamble, Shader, wgsl};
use crate::backend::gpu::work::Work;
use crate::backend::gpu::{Buffer, word};
use crate::kernel::shader_struct;

/// The side of the square of results that a workgroup takes.
pub const SQUARE: usize = 64;
/// The rows of a loss matrix that one thread sums.
pub const PRODUCT_SPAN: usize = 1 << 14;

shader_struct! {
    /// Term t of entry i of block b is at b · `block` + i / `inner` · `outer` + i % `inner` + t · `term` + `first`.
    Strides { first: u32, block: u32, inner: u32, outer: u32, term: u32 }
}

shader_struct! {
    /// Each block sums `terms` products, except that all of them together sum no more than `all_terms`.
    ProductJob {
        near: Strides,
        far: Strides,
        near_result: Strides,
        far_result: Strides,
        near_count: u32,
        far_count: u32,
        terms: u32,
        all_terms: u32,
        /// If positive, `far` holds counts with this mean. Taking it off keeps sums over sorted rows from drifting.
        mean_count: f32,
    }
}

/// One side of a product: where its entries' terms are, and where their results go.
struct Side<'a> {
    values: &'a Buffer,
    count: usize,
    operand: Strides,
    result: Strides,
}

fn strides(block: usize, inner: usize, outer: usize, term: usize) -> Strides {
    Strides { first: 0, block: word(block), inner: word(inner), outer: word(outer), term: word(term) }
}

/// A stage takes `[outer, len, inner]` to `[outer, rows, inner]`, with a stack of `blocks` matrices.
pub struct StageShape {
    pub outer: usize,
    pub blocks: usize,
    pub rows: usize,
    pub len: usize,
    pub inner: usize,
}

/// A slab holds `width` of a loss matrix's `columns`, from `first` on.
pub struct SlabShape {
    pub slots: usize,
    pub samples: usize,
    pub rows: usize,
    pub first: usize,
    pub width: usize,
    pub columns: usize,
}

pub struct Multiplier(pub Shader);

impl Multiplier {
    pub fn new() -> Self {
        let preamble = Preamble::default().count("SQUARE", SQUARE).declare::<Strides>().declare::<ProductJob>();
        Self(preamble.shader(SQUARE * SQUARE / 16, wgsl!("field/multiply")))
    }

    fn run(
        &self,
        work: &mut Work,
        [near, far]: [Side; 2],
        [terms, all_terms]: [usize; 2],
        mean_count: f32,
        results: &Buffer,
    ) {
        let job = ProductJob {
            near: near.operand,
            far: far.operand,
            near_result: near.result,
            far_result: Strides { block: 0, ..far.result },
            near_count: word(near.count),
            far_count: word(far.count),
            terms: word(terms),
            all_terms: word(all_terms),
            mean_count,
        };
        let groups = all_terms.div_ceil(terms) * near.count.div_ceil(SQUARE) * far.count.div_ceil(SQUARE);
        let job = work.gpu.upload(&[job]);
        work.groups(&self.0, groups, self.0.threads * terms, &[&job, near.values, far.values, results]);
    }

    /// A stage: from `before` to `after`.
    pub fn apply(&self, work: &mut Work, [matrix, before, after]: [&Buffer; 3], shape: StageShape) {
        let StageShape { outer, blocks, rows, len, inner } = shape;
        let result = |inner_step: usize, outer_step: usize| strides(rows * inner, inner_step, outer_step, 0);
        let matrix =
            Side { values: matrix, count: rows, operand: strides(rows * len, 1, len, 1), result: result(1, inner) };
        let array = Side {
            values: before,
            count: outer / blocks * inner,
            operand: strides(len * inner, inner, blocks * len * inner, inner),
            result: result(inner, blocks * rows * inner),
        };
        self.run(work, if inner == 1 { [matrix, array] } else { [array, matrix] }, [len, blocks * len], 0.0, after);
    }

    /// Weights the rows of a slab by each slot's multiplicities. `totals` has the shape `[slots, spans, columns]`.
    pub fn weigh(&self, work: &mut Work, [slab, multiplicities, totals]: [&Buffer; 3], shape: SlabShape) {
        let (SlabShape { slots, samples, rows, first, width, columns }, span) = (shape, PRODUCT_SPAN);
        let result = Strides { first: word(first), ..strides(columns, 1, 1, 0) };
        let slab = Side { values: slab, count: width, operand: strides(span * width, 1, 1, width), result };
        let result = strides(0, 1, rows.div_ceil(span) * columns, 0);
        let counts = Side { values: multiplicities, count: slots, operand: strides(span, 1, rows, 1), result };
        self.run(work, [slab, counts], [span.min(rows), rows], (samples as f64 / rows as f64) as f32, totals);
    }
}
