//! Lists `lisp/*.el` for `bundle.rs`, with a digest that names this version of them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=lisp");
    let mut names = Vec::new();
    for entry in fs::read_dir("lisp")? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    // Emacs's lock files are named `.#FILE.el`.
    names.retain(|name| name.ends_with(".el") && !name.starts_with('.'));
    names.sort();

    let mut digest = DefaultHasher::new();
    let mut files = Vec::new();
    for name in names {
        let text = fs::read_to_string(Path::new("lisp").join(&name))?;
        (&name, &text).hash(&mut digest);
        files.push((name, text));
    }
    let code = format!(
        "const FILES: &[(&str, &str)] = &{files:?};\nconst DIGEST: u64 = {};\n",
        digest.finish()
    );
    let out = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("lisp.rs"), code)
}
