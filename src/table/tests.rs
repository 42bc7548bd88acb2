use super::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const CLEAN: &str = "size,weight,class\n1.5,-20,cat\n2.25,1300,dog\n0.5,7,cat\n";

fn read_bytes(name: &str, bytes: &[u8], request: &Request) -> Result<Table<f64>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    read(&folder.path().join(name), request)
}

fn labelled(text: impl AsRef<[u8]>) -> Result<Table<f64>> {
    read_bytes(
        "table.csv",
        text.as_ref(),
        &Request { label: Some(&ColumnRef::Name("class".into())), classes: true, ..Request::default() },
    )
}

fn unlabelled(text: &str) -> Result<Table<f64>> {
    read_bytes("table.csv", text.as_bytes(), &Request::default())
}

fn npy(description: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{description}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn files_as_people_save_them_read_as_the_clean_one() {
    let semicolons = CLEAN.replace(',', ";");
    let forms = [
        semicolons.clone(),
        semicolons.replace('.', ","),
        semicolons.replace('.', ",").replace("1300", "1.300"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "\t").replace('.', ","),
        CLEAN.replace(',', " "),
        CLEAN.replace(',', " , "),
        CLEAN.replace("1.5", "\"1,5\"").replace("2.25", "\"2,25\"").replace("0.5", "\"0,5\""),
        CLEAN.replace("1300", "\"1,300\"").replace('-', "\u{2212}"),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n,,\n"),
        CLEAN.replace('\n', ",\n"),
        format!("Animals, weighed in 2024\n\n{CLEAN}"),
        format!("Animals;;\n;;\n{semicolons}"),
        format!("sep=;\n{semicolons}"),
        CLEAN.replace("class", " CLASS "),
        CLEAN.replace("cat", "-1").replace("dog", "+1"),
        CLEAN.replacen("cat", "0.0", 1).replace("cat", "0").replace("dog", "1"),
        CLEAN.replacen("cat", "Cat", 1).replace("dog", "big dog"),
        ",size,weight,class\n0,1.5,-20,cat\n1,2.25,1300,dog\n2,0.5,7,cat".into(),
    ];
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for form in forms.map(String::into_bytes).into_iter().chain([utf16]) {
        let shown = String::from_utf8_lossy(&form);
        let table = labelled(&form).unwrap_or_else(|error| panic!("{shown}\n{error}"));
        assert_eq!(
            (&table.values[..], &table.labels[..]),
            (&[1.5, -20.0, 2.25, 1300.0, 0.5, 7.0][..], &[0.0, 1.0, 0.0][..]),
            "{shown}"
        );
    }
}

#[test]
fn a_matrix_reads_the_same_with_any_header_or_none() {
    let rows = "0.5,0.25,1\n0,0.125,2\n1,1,0\n";
    let indexed = ",0,1,2\n0,0.5,0.25,1\n1,0,0.125,2\n2,1,1,0\n".into();
    for form in [
        rows.into(),
        format!("a,b,c\n{rows}"),
        format!("# a,b,c\n{rows}"),
        format!("0,1,2\n{rows}"),
        format!("Losses\na,b,c\n{rows}"),
        indexed,
        format!("# a b c\n{}# done\n", rows.replace(',', "   ").replace("\n1", "\n  1")),
        format!("# made by a script\n{rows}"),
        "id,0.1,1,10\n7,0.5,0.25,1\n3,0,0.125,2\n5,1,1,0\n".into(),
        rows.replace(',', ";").replace('.', ","),
    ] {
        assert_eq!(
            unlabelled(&form).unwrap_or_else(|error| panic!("{form}\n{error}")).values,
            [0.5, 0.25, 1.0, 0.0, 0.125, 2.0, 1.0, 1.0, 0.0],
            "{form}"
        );
    }
    let commas = Request { decimal: Some(Decimal::Comma), ..Request::default() };
    assert_eq!(read_bytes("table.csv", b"loss\n0,5\n1,25\n2\n", &commas).unwrap().values, [0.5, 1.25, 2.0]);
    assert_eq!(unlabelled("loss\n0.5\n1\n").unwrap().values, [0.5, 1.0]);
}

#[test]
fn faults_are_reported_with_their_line_and_column() {
    let epochs = format!("100,200,300\n{}", "0.5,0.25,0.1\n".repeat(9));
    let cases = [
        (labelled(CLEAN.replace("1300", "")), "line 3, column 2 (\"weight\"): the value is missing"),
        (labelled(CLEAN.replace("1300", "NaN")), "line 3, column 2 (\"weight\"): the value is missing"),
        (labelled(CLEAN.replace(",dog", "")), "line 3, column 3 (\"class\"): the label is missing"),
        (labelled(CLEAN.replace("7,cat", "7,cow")), "line 4, column 3 (\"class\"): \"cow\" is a third class"),
        (labelled(CLEAN.replace("dog", "dog,9")), "line 3, column 4"),
        (labelled(CLEAN.replace("1300", "heavy")), "line 3, column 2 (\"weight\"): \"heavy\" is not a number"),
        (labelled(CLEAN.replace("0.5", "\"0,5\"")), "line 4, column 1 (\"size\"): 0,5 has another decimal mark"),
        (labelled("x\tclass\n1,234\ta\n5\tb\n"), "line 2, column 1 (\"x\"): 1,234 could have"),
        (labelled(CLEAN.replace("class", "kind")), "there is no column \"class\""),
        (labelled("x,class\n"), "no rows"),
        (labelled(b"x,class\n1,caf\xe9\n"), "line 2 is not UTF-8"),
        (unlabelled(&epochs), "line 1 could be the columns' names"),
        (unlabelled("loss\n0,5\n1,25\n0,75\n"), "or one with a decimal comma"),
        (
            unlabelled(&format!("42,7,123\n{}", "0.5,0.25,0.1\n0.1,0.3,0.6\n".repeat(3))),
            "line 1 could be the columns' names",
        ),
        (unlabelled("0.001,0.01,0.1\n0.5,0,1\n0,1,0.5\n"), "line 1 could be the columns' names"),
        (unlabelled("0.5,O.3,0.2\n0.5,0,1\n0,1,0.5\n"), "line 1 could be the columns' names"),
        (unlabelled(",a,b\n0,1,2\n1,3,4\nTotal,4,6\n"), "line 4 (\"Total\") is not an example"),
        (labelled(CLEAN.replacen("cat", "\"cat", 1)), "quote on line 2 is not closed"),
        (unlabelled("a,b,c\nNA,NA,1\n1,2,3\n"), "line 2, column 1"),
    ];
    for (table, expected) in cases {
        let message = table.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn npy_reads_in_either_order_and_refuses_a_false_shape() {
    let doubles = |values: [f64; 4]| values.map(f64::to_le_bytes).concat();
    let request = Request { label: Some(&ColumnRef::Place(-1)), classes: true, ..Request::default() };
    for file in [
        npy("<f8", "False", "(2, 2)", &doubles([5.0, 1.0, 7.0, -1.0])),
        npy("<f8", "True", "(2, 2)", &doubles([5.0, 7.0, 1.0, -1.0])),
        npy("|u1", "False", "(2, 2)", &[5, 1, 7, 0]),
    ] {
        let table = read_bytes("table.npy", &file, &request).unwrap();
        assert_eq!((table.values, table.labels), (vec![5.0, 7.0], vec![0.0, 1.0]));
    }
    assert!(
        read_bytes("table.npy", &npy("<f8", "False", "(1000000, 1000)", &[]), &request)
            .unwrap_err()
            .to_string()
            .contains("too short")
    );
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_is_read_whole_or_refused(text in "(class|[-01.,;\t\"\n\r #ae]|1,234|\n|NaN|\u{feff}){0,40}") {
        for table in [labelled(&text), unlabelled(&text)].into_iter().flatten() {
            prop_assert!(!table.values.is_empty() && table.values.len() % table.names.len() == 0 && table.values.iter().all(|value| value.is_finite()));
        }
    }

    #[test]
    fn a_damaged_npy_file_is_read_whole_or_refused(place in 0..90usize, byte in any::<u8>(), cut in 0..8usize) {
        let mut file = npy("<f4", "False", "(2, 3)", &[0; 24]);
        file[place] = byte;
        if let Ok(table) = read_bytes("table.npy", &file[..file.len() - cut], &Request::default()) {
            prop_assert!(table.values.len() % table.names.len() == 0);
        }
    }
}
