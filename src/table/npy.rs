//! NumPy arrays of one or two dimensions. Their columns are named by their places.

use super::{Request, Selection, Table, Value, check_shape};
use npyz::{DType, NpyFile, Order, TypeChar};
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

pub fn read<T: Value + Default>(path: &Path, bytes: u64, request: &Request) -> Result<Table<T>, String> {
    let opened = File::open(path).and_then(|file| NpyFile::new(BufReader::with_capacity(1 << 20, file)));
    let file = opened.map_err(|error| format!("this is not an NPY file: {error}"))?;
    let (rows, columns) = match *file.shape() {
        [rows] => (rows as usize, 1),
        [rows, columns] if columns > 0 => (rows as usize, columns as usize),
        ref shape => return Err(format!("the array must have rows and columns, and its shape is {shape:?}")),
    };
    check_shape(rows, columns)?;
    let DType::Plain(kind) = file.dtype() else { return Err("the array must hold plain numbers".into()) };
    if kind.size_field().saturating_mul((rows * columns) as u64) > bytes {
        return Err(format!("the file is too short for its {rows} × {columns} values"));
    }
    let names: Vec<String> = (0..columns).map(|place| place.to_string()).collect();
    let selection = Selection::new(&names, request)?;
    let mut table =
        Table { names: selection.values.iter().map(|&place| names[place].clone()).collect(), ..Table::default() };
    table.values.reserve_exact(rows * selection.values.len());
    let (mut row_number, mut picked, is_whole) =
        (0, vec![0.0; selection.values.len()], selection.values.iter().copied().eq(0..columns));
    let take = |row: &[f64]| {
        row_number += 1;
        let at = |place: usize, problem: String| {
            format!("row {}, column {place}, counted from 0: {problem}", row_number - 1)
        };
        let values = if is_whole {
            row
        } else {
            picked.iter_mut().zip(&selection.values).for_each(|(value, &place)| *value = row[place]);
            &picked
        };
        table.push_row(values).map_err(|(column, problem)| at(selection.values[column], problem))?;
        selection.label.map_or(Ok(()), |place| {
            table.push_label(request, &row[place].to_string(), Some(row[place])).map_err(|problem| at(place, problem))
        })
    };
    let shape = (rows, columns);
    match (kind.type_char(), kind.size_field()) {
        (TypeChar::Float, 4) => for_rows(file, shape, |value: f32| value.into(), take),
        (TypeChar::Float, 8) => for_rows(file, shape, |value: f64| value, take),
        (TypeChar::Bool, _) => for_rows(file, shape, |value: bool| value.into(), take),
        (TypeChar::Uint, 1) => for_rows(file, shape, |value: u8| value.into(), take),
        (TypeChar::Int, 1) => for_rows(file, shape, |value: i8| value.into(), take),
        (TypeChar::Int, 2) => for_rows(file, shape, |value: i16| value.into(), take),
        (TypeChar::Int, 4) => for_rows(file, shape, |value: i32| value.into(), take),
        (TypeChar::Int, 8) => for_rows(file, shape, |value: i64| value as f64, take),
        _ => Err(format!("values of type {kind} are not read; save the array as float32")),
    }?;
    Ok(table)
}

fn for_rows<V: npyz::Deserialize + Copy>(
    file: NpyFile<impl Read>,
    (rows, columns): (usize, usize),
    widen: impl Fn(V) -> f64,
    mut take: impl FnMut(&[f64]) -> Result<(), String>,
) -> Result<(), String> {
    let mut row = vec![0.0; columns];
    if file.order() == Order::Fortran {
        let values: Vec<V> = file.into_vec().map_err(|error| error.to_string())?;
        return (0..rows).try_for_each(|index| {
            row.iter_mut().zip(values[index..].iter().step_by(rows)).for_each(|(cell, &value)| *cell = widen(value));
            take(&row)
        });
    }
    let mut values = file.data::<V>().map_err(|error| error.to_string())?;
    for _ in 0..rows {
        for (cell, value) in row.iter_mut().zip(&mut values) {
            *cell = widen(value.map_err(|error| error.to_string())?);
        }
        take(&row)?;
    }
    Ok(())
}
