//! The cache, and the compiler behind it.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use loopcast_toolchain::{Cache, Compiler, Error, Key, Toolchain};

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn key(number: usize) -> Key {
    Key::new("test").with(number.to_string())
}

#[test]
fn keys_tell_their_parts_apart() {
    assert_ne!(Key::new("a").with("bc").to_hex(), Key::new("ab").with("c").to_hex());
    assert_ne!(key(0).with_flags(&["-a", "-b"]).to_hex(), key(0).with_flags(&["-a"]).with("-b").to_hex());
}

#[test]
fn a_damaged_entry_is_made_again() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::at(folder.path());
    cache.put(&key(1), b"another");
    let anothers = fs::read(&files(folder.path())[0]).unwrap();
    fs::remove_file(&files(folder.path())[0]).unwrap();
    cache.put(&key(0), b"right");
    let path = &files(folder.path())[0];
    let whole = fs::read(path).unwrap();
    let flipped = [&[whole[0] ^ 1], &whole[1..]].concat();
    for damaged in [&[][..], &whole[..whole.len() - 1], &flipped, &vec![0; whole.len()], &anothers] {
        fs::write(path, damaged).unwrap();
        assert_eq!(cache.get(&key(0)), None);
        assert_eq!(cache.get_or_make(&key(0), || Ok::<_, ()>(b"right".to_vec())).unwrap(), b"right");
        assert_eq!(cache.get(&key(0)).unwrap(), b"right");
    }
}

#[test]
fn readers_never_see_half_a_write() {
    let folder = tempfile::tempdir().unwrap();
    Cache::at(folder.path()).put(&key(0), &[0; 50_000]);
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let cache = Cache::at(folder.path());
            scope.spawn(move || {
                for _ in 0..50 {
                    cache.put(&key(0), &vec![writer; 50_000]);
                    let bytes = cache.get(&key(0)).unwrap();
                    assert_eq!(bytes, vec![bytes[0]; 50_000]);
                }
            });
        }
    });
    assert_eq!(files(folder.path()).len(), 1);
}

#[test]
fn a_cache_that_cannot_be_written_only_misses() {
    // Permissions would not stop root.
    let file = tempfile::NamedTempFile::new().unwrap();
    for folder in [file.path().join("cache"), "/proc/loopcast".into()] {
        let cache = Cache::at(folder);
        assert_eq!(cache.get_or_make(&key(0), || Ok::<_, ()>(vec![1])), Ok(vec![1]));
        assert_eq!(cache.get(&key(0)), None);
    }
}

#[test]
fn it_keeps_to_its_limit_and_to_its_own_files() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::at(folder.path()).limited_to(160_000);
    cache.put(&key(0), &[0; 1000]);
    let shard = files(folder.path())[0].parent().unwrap().to_owned();
    let long_ago = SystemTime::now() - Duration::from_secs(100_000);
    for name in ["killed.partial", "notes.txt"] {
        File::create(shard.join(name)).unwrap().set_modified(long_ago).unwrap();
    }
    File::create(shard.join("being-written.partial")).unwrap();
    for number in 1..600 {
        cache.put(&key(number), &[0; 1000]);
        assert!(cache.get(&key(0)).is_some(), "an entry in use was evicted");
    }
    let total: u64 = files(folder.path()).iter().map(|file| file.metadata().unwrap().len()).sum();
    assert!((100_000..=160_000).contains(&total), "{total}");
    let left = ["killed.partial", "notes.txt", "being-written.partial"].map(|name| shard.join(name).exists());
    assert_eq!(left, [false, true, true]);
}

#[test]
fn a_warm_cache_starts_no_compiler_until_that_changes() {
    let folder = tempfile::tempdir().unwrap();
    let (script, log) = (folder.path().join("my cc"), folder.path().join("log"));
    let runs = |flag: &str| {
        let compiler = Compiler::new(format!("sh '{}'", script.display())).unwrap();
        let toolchain = Toolchain { compiler, cache: Cache::at(folder.path().join("cache")) };
        assert_eq!(toolchain.macros(&[flag]).unwrap().get("N"), flag.strip_prefix("-DN="));
        assert!(toolchain.object("int x = N;", &[flag]).unwrap().starts_with(b"\x7fELF"));
        fs::read(&log).unwrap().len()
    };
    let text = format!("echo >> '{}'; exec cc \"$@\"\n", log.display());
    fs::write(&script, &text).unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!([runs("-DN=1"), runs("-DN=1"), runs("-DN=2")], [2, 2, 4]);
    fs::write(&script, text + "# upgraded\n").unwrap();
    assert_eq!(runs("-DN=1"), 6);
}

#[test]
fn trouble_with_the_compiler_is_explained() {
    let missing = Compiler::new("no-such-cc -O2").unwrap_err().to_string();
    assert!(missing.contains("`no-such-cc` was not found") && missing.contains("LOOPCAST_CC"), "{missing}");
    assert!(matches!(Compiler::new("cc 'unclosed"), Err(Error::BadCommand(_))));

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("broken.txt");
    fs::write(&file, "#warning careful\nint f( {\n").unwrap();
    let compiler = Compiler::new("cc").unwrap();
    assert!(
        compiler.preprocess(&["-DN"], loopcast_toolchain::Input::File(&file)).unwrap().warnings.contains("careful")
    );
    assert!(
        compiler
            .check_syntax(&["-DN"], loopcast_toolchain::Input::File(&file))
            .unwrap_err()
            .to_string()
            .contains("broken.txt:2:")
    );
}

#[test]
fn what_another_user_could_have_written_is_not_loaded() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::at(folder.path().join("cache"));
    cache.put(&key(0), b"code");
    let entry = &files(folder.path())[0];
    for path in entry.ancestors().take(3) {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
    for path in entry.ancestors().take(2) {
        let own = fs::metadata(path).unwrap().permissions();
        for others in [0o020, 0o002] {
            fs::set_permissions(path, PermissionsExt::from_mode(own.mode() | others)).unwrap();
            assert_eq!(cache.get(&key(0)), None, "{}", path.display());
        }
        fs::set_permissions(path, own).unwrap();
        assert_eq!(cache.get(&key(0)).unwrap(), b"code");
    }
    let elsewhere = folder.path().join("elsewhere");
    fs::rename(entry, &elsewhere).and_then(|()| std::os::unix::fs::symlink(&elsewhere, entry)).unwrap();
    assert_eq!(cache.get(&key(0)), None);
}

#[test]
fn a_unit_keeps_only_the_intrinsics_that_it_uses() {
    let unit =
        "\n#include <immintrin.h>\nint f(__m256 a) { return _mm256_movemask_ps(_mm256_cmp_ps(a, a, _CMP_LT_OQ)); }";
    for compiler in ["gcc", "clang-16"].into_iter().filter(|_| cfg!(target_arch = "x86_64")) {
        let folder = tempfile::tempdir().unwrap();
        let toolchain = Toolchain { compiler: Compiler::new(compiler).unwrap(), cache: Cache::at(folder.path()) };
        let flags = ["-O2", "-mavx2", "-Werror=implicit-function-declaration"];
        let slim = toolchain.with_own_intrinsics(unit, &flags).unwrap();
        assert!(
            slim.contains("_CMP_LT_OQ") && !slim.contains("_mm256_add_ps") && slim.len() < 40_000,
            "{}",
            slim.len()
        );
        toolchain.object(unit, &flags).unwrap();
        let with_others = format!("{unit}\n#ifdef __AVX512VBMI__\n_mm512_permutex2var_epi8\n#endif\n");
        toolchain.object(with_others, &flags).unwrap();
    }
}
