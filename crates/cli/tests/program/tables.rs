//! CSV files.

use crate::{Folder, TAKERS};

#[test]
fn spreadsheets_of_all_kinds_give_the_same_numbers() {
    let folder = Folder::with(TAKERS);
    let utf16: Vec<u8> = "\u{feff}a\tb\r\n1.5\t-2\r\n3\t400\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in [
        &b"1.5,-2\n3,400"[..],
        b"\xef\xbb\xbf1.5,-2\r\n3,4E+02\r\n",
        b"1.5,-2\r3,400\r",
        b"Results; final\n\n\"a, b\",Gr\xf6\xdfe\n\"1.5\", -2 ,\n,,\n3,400,\n",
        b"sep=;\nx;y\n1,5;-2\n3;400\n",
        b"\"1,5\",-2\n3,400\n",
        b",x,y\nfirst,1.5,-2\nsecond,3,400\n",
        &utf16,
    ] {
        folder.write("a.csv", text);
        assert_eq!(folder.received("table", "a.csv"), "1.5,-2.0 3.0,400.0", "{}", text.escape_ascii());
    }
}

#[test]
fn a_vector_is_a_row_or_a_column() {
    let folder = Folder::with(TAKERS);
    for (text, expected) in [("1,2,3\n", "1 2 3"), ("n\n1\n2.0\n3\n", "1 2 3"), ("\n1\n2\n\n", "1 2"), ("n\n", "")] {
        folder.write("a.csv", text);
        assert_eq!(folder.received("ints", "a.csv"), expected);
    }
}

#[test]
fn doubtful_tables_are_refused() {
    let folder = Folder::with(TAKERS);
    for (text, said) in [
        ("1,2\n3\n", "line 2 has 1 values, but line 1 has 2"),
        ("a,b\r\n\r\n1,2\r\n3,x\r\n", "line 4, column 2 is `x`"),
        ("1,2\n3,x\n\n\n", "line 2, column 2"),
        ("1,,2\n", "column 2 is empty"),
        ("1\n\n3\n", "line 2 is empty"),
        ("gain\r\n\"\"\r\n3\r\n", "line 2 is empty"),
        ("gain\n０．５\n3\n", "line 2, column 1"),
        ("1O\n2\n", "line 1, column 1 is `1O`"),
        ("#N/A\n2\n", "`#N/A`"),
        ("\"1,234\",5\n", "decimals or thousands"),
        ("1.234;2,5\n", "decimal comma"),
        ("x\n1,5\n2,5\n", "decimal comma"),
        ("12 kg,3\n", "without units"),
    ] {
        folder.write("a.csv", text);
        folder.fails("run f.c --fn table a=a.csv", 1, &["a=a.csv", said]);
    }
    folder.write("a.csv", "1,5\n2,5\n");
    folder.fails("run f.c --fn floats a=a.csv", 1, &["2 rows of 2 columns", "decimal commas"]);
}

#[test]
fn floats_survive_saving() {
    let folder = Folder::with(TAKERS);
    folder.ok("run f.c --fn floats a=random:1000 -o a=a.csv -o a=first.npy");
    folder.ok("run f.c --fn floats a=a.csv -o a=second.npy");
    assert_eq!(folder.read("first.npy"), folder.read("second.npy"));
}
