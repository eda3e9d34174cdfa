//! `.npy` files, laid out by hand as NumPy's format document says.

use crate::{Folder, TAKERS, assert_says};

fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn every_numeric_type_and_order_is_read() {
    let folder = Folder::with(TAKERS);
    for (file, taker, expected) in [
        (npy("'>i2'", false, "2,", &[1, 2, 255, 254]), "ints", "258 -2"),
        (npy("'<u8'", false, "1,", &7u64.to_le_bytes()), "bytes", "7"),
        (npy("'|b1'", false, "2,", &[1, 0]), "floats", "1.0 0.0"),
        (npy("'>f2'", false, "1,", &[0xc1, 0x00]), "floats", "-2.5"),
        (npy("'>f8'", false, "1,", &0.1f64.to_be_bytes()), "floats", "0.1"),
        (npy("'<c8'", false, "1,", bytemuck::cast_slice(&[1f32, 2.0])), "table", "1.0,2.0"),
        (npy("'|u1'", true, "2, 3", &[1, 4, 2, 5, 3, 6]), "grey", "1,2,3 4,5,6"),
        (npy("'|u1'", false, "2, 1", &[1, 2]), "bytes", "1 2"),
        (npy("'|u1'", false, "", &[9]), "bytes", "9"),
        (npy("'<f4'", true, "0, 3", &[]), "table", ""),
        (npy("[('a', '|u1'), ('', '|V1'), ('b', '<i2', (2,))]", false, "1,", &[1, 9, 2, 0, 3, 0]), "counts", "1,2,3"),
    ] {
        folder.write("a.npy", file);
        assert_eq!(folder.received(taker, "a.npy"), expected);
    }
}

#[test]
fn fortran_order_of_three_dimensions_is_saved_in_c_order() {
    let folder = Folder::with(TAKERS);
    let stored: Vec<u8> = (0..24).map(|at| at % 2 * 12 + at / 2 % 3 * 4 + at / 6).collect();
    folder.write("a.npy", npy("'|u1'", true, "2, 3, 4", &stored));
    folder.ok("run f.c --fn any a=a.npy -o a=b.npy");
    let saved = folder.read("b.npy");
    assert!(saved.ends_with(&(0..24).collect::<Vec<u8>>()));
    assert_says(&String::from_utf8_lossy(&saved), &["'|u1'", "False", "(2, 3, 4"]);
}

#[test]
fn bad_files_name_the_cause() {
    let folder = Folder::with(TAKERS);
    let whole = npy("'<i2'", false, "3,", &[1, 0, 44, 1, 0, 2]);
    for (file, said) in [
        (whole.clone(), "element [1] is 300, which does not fit uint8_t"),
        (npy("'<f4'", false, "1,", &1.5f32.to_le_bytes()), "element [0] is 1.5"),
        (whole[..whole.len() - 1].to_vec(), "truncated"),
        (whole[..20].to_vec(), "truncated"),
        (npy("'<f8'", false, "4000000000, 4000000000", &[]), "truncated"),
        (npy("'|O'", false, "1,", &[0; 8]), "Python objects"),
        (npy("'<U2'", false, "1,", &[0; 8]), "astype"),
        (b"PK\x03\x04 and so on".to_vec(), "not a .npy file"),
        (Vec::new(), "empty"),
    ] {
        folder.write("a.npy", file);
        folder.fails("run f.c --fn bytes a=a.npy -o a=b.npy", 1, &["a=a.npy", said]);
    }
}

const PARTICLES: &str = "struct particle { char kind; float at[2]; short id; };
    void step(int n, struct particle p[n]) { for (int i = 0; i < n; i++) p[i].at[1] += p[i].kind * p[i].id; }";

#[test]
fn structs_are_matched_by_field_name() {
    let folder = Folder::with(PARTICLES);
    folder.write("a.npy", npy("[('id', '>i2'), ('at', '|u1', (2,)), ('kind', '|u1')]", false, "1,", &[0, 10, 1, 2, 3]));
    folder.ok("run f.c p=a.npy -o p=b.npy -o p=b.csv --check");
    assert_eq!(folder.lines("b.csv"), "kind,at[0],at[1],id 3,1.0,32.0,10");
    let fields = ["('kind', '|i1'), ('', '|V3'), ('at', '<f4', (2,)), ('id', '<i2'), ('', '|V2')"];
    assert_says(&String::from_utf8_lossy(&folder.read("b.npy")), &fields);

    folder.write("a.csv", "id,kind,at[0],at[1]\n10,3,1,32\n");
    for input in ["b.npy", "a.csv"] {
        folder.ok(&format!("run f.c p={input} -o p=c.csv"));
        assert_eq!(folder.lines("c.csv"), "kind,at[0],at[1],id 3,1.0,62.0,10");
    }
    folder.write("a.npy", npy("[('id', '|u1')]", false, "1,", &[1]));
    folder.fails("run f.c p=a.npy", 1, &["no field `kind`"]);
    folder.write("a.npy", npy("'<i2'", false, "1, 4", &[44, 1, 0, 0, 0, 0, 0, 0]));
    folder.fails("run f.c p=a.npy", 1, &["[0].kind is 300"]);
}
