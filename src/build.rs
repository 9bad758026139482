//! Lists the files that `bundle.rs` carries, with a digest that names this version of them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs, io};

const PI_EXTENSION: &str = "src/pi-extension.ts";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=lisp");
    println!("cargo::rerun-if-changed={PI_EXTENSION}");
    let mut files = vec![("pi-extension.ts".into(), fs::read_to_string(PI_EXTENSION)?)];
    for entry in fs::read_dir("lisp")? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        // Emacs's lock files are named `.#FILE.el`.
        if name.ends_with(".el") && !name.starts_with('.') {
            files.push((name, fs::read_to_string(entry.path())?));
        }
    }
    files.sort();

    let mut digest = DefaultHasher::new();
    files.hash(&mut digest);
    let code = format!(
        "const FILES: &[(&str, &str)] = &{files:?};\nconst DIGEST: u64 = {};\n",
        digest.finish()
    );
    let out = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("lisp.rs"), code)
}
