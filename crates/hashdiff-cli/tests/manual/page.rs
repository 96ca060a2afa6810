//! What a Markdown page holds.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, TextMergeStream};

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

#[derive(Default)]
pub struct Page {
    pub path: PathBuf,
    /// Those within comments too, which set the scene for the others.
    pub blocks: Vec<Block>,
    pub links: Vec<String>,
    pub anchors: Vec<String>,
}

pub struct Block {
    /// What follows the opening fence, such as `sh parse-only`.
    pub kind: String,
    pub text: String,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let manual = root().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
        let others = ["README.md", "CHANGELOG.md", "examples/warehouse/README.md"].map(|path| root().join(path));
        manual.chain(others).filter(|path| path.extension().is_some_and(|own| own == "md")).map(Self::read).collect()
    }

    pub fn read(path: PathBuf) -> Self {
        let text = std::fs::read_to_string(&path).unwrap().replace("<!--\n", "").replace("\n-->", "");
        let (mut page, mut within) = (Self { path, ..Self::default() }, String::new());
        for event in TextMergeStream::new(Parser::new_ext(&text, Options::ENABLE_TABLES)) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string())
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))) => {
                    page.blocks.push(Block { kind: kind.into_string(), text: String::new() });
                    within.clear();
                }
                Event::Start(Tag::Heading { .. }) => within.clear(),
                Event::Text(text) | Event::Code(text) => within += &text,
                Event::End(TagEnd::CodeBlock) => page.blocks.last_mut().unwrap().text = within.clone(),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&within)),
                _ => {}
            }
        }
        page
    }
}

/// A heading's anchor, as GitHub makes it.
pub fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
}
