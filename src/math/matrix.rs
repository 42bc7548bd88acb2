//! Single-precision matrices.

/// A row-major matrix.
#[derive(Clone, Debug, Default)]
pub struct Matrix {
    pub columns: usize,
    pub values: Vec<f32>,
}

impl Matrix {
    pub fn from_rows<Row: IntoIterator<Item = f64>>(columns: usize, rows: impl IntoIterator<Item = Row>) -> Self {
        Self { columns, values: rows.into_iter().flatten().map(|value| value as f32).collect() }
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.columns
    }

    pub fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.columns..][..self.columns]
    }
}

/// C = A·B, for a row-major A of `rows` × `len`. B and C come with the strides of their rows and columns.
pub fn product(
    [rows, len, columns]: [usize; 3],
    a: &[f32],
    (b, b_strides): (&[f32], [usize; 2]),
    (c, c_strides): (&mut [f32], [usize; 2]),
) {
    let reach = |rows: usize, strides: [usize; 2]| (rows - 1) * strides[0] + (columns - 1) * strides[1];
    assert!(a.len() == rows * len && reach(len, b_strides) < b.len() && reach(rows, c_strides) < c.len());
    let ([b_row, b_column], [c_row, c_column]) =
        (b_strides.map(|stride| stride as isize), c_strides.map(|stride| stride as isize));
    // SAFETY: the assertion keeps every index within its slice, and every caller's strides give C distinct cells.
    unsafe {
        matrixmultiply::sgemm(
            rows,
            len,
            columns,
            1.0,
            a.as_ptr(),
            len as isize,
            1,
            b.as_ptr(),
            b_row,
            b_column,
            0.0,
            c.as_mut_ptr(),
            c_row,
            c_column,
        );
    }
}
