//! Holds the README and the manual to what the program does. `docs/architecture.md` says how to mark a block.
#![cfg(test)]

mod blocks;
mod page;
mod reference;

use page::Page;

#[test]
fn every_example_works() {
    let failures: Vec<String> = std::thread::scope(|scope| {
        let threads: Vec<_> = Page::all().into_iter().map(|page| scope.spawn(move || blocks::check(&page))).collect();
        threads.into_iter().filter_map(|thread| thread.join().unwrap().err()).collect()
    });
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in Page::all() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            if !target.exists() || !anchor.is_empty() && !Page::read(target).anchors.iter().any(|own| own == anchor) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let readme = Page::read(page::root().join("README.md"));
    for page in page::root().join("docs").read_dir().unwrap() {
        let link = format!("docs/{}", page.unwrap().file_name().display());
        assert!(readme.links.contains(&link), "{link}");
    }
}

#[test]
fn the_command_reference_is_the_help() {
    let (path, expected) = (page::root().join("docs/commands.md"), reference::page());
    if std::env::var_os("HASHDIFF_WRITE_REFERENCE").is_some() {
        std::fs::write(&path, &expected).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == expected;
    assert!(is_current, "docs/commands.md is out of date; run this test with HASHDIFF_WRITE_REFERENCE=1");
}
