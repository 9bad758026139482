//! Lists the files that `bundle.rs` carries, with a digest that names this version of them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs, io};

/// Adds the name and text of the files below `directory`. The bundle is flat.
fn collect(directory: &Path, files: &mut Vec<(String, String)>) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        // Emacs's lock files, which are named `.#FILE.el`, are left out.
        if entry.file_type()?.is_dir() {
            collect(&entry.path(), files)?;
        } else if (name.ends_with(".el") || name.ends_with(".ts")) && !name.starts_with('.') {
            files.push((name, fs::read_to_string(entry.path())?));
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let mut files = Vec::new();
    for directory in ["lisp", "src"] {
        println!("cargo::rerun-if-changed={directory}");
        collect(Path::new(directory), &mut files)?;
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
