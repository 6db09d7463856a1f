//! XML as a stream of elements, so that no document is held as a tree.

use quick_xml::Reader;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::Event;

use super::Invalid;

const MALFORMED: Invalid = "it is not the expected XML";
/// Far more than any service needs. It bounds the depth too.
const LONGEST_PATH: usize = 512;

/// An element that has just ended.
pub(super) struct Element<'a> {
    /// Such as `/Contents/Key`. The root's is empty.
    pub(super) path: &'a str,
    pub(super) text: &'a str,
    /// Whether it has `Encoded="true"`.
    pub(super) is_encoded: bool,
}

/// Visits each element of a document whose root is `root`.
///
/// Any other document is invalid, as is one that is cut short: a proxy's page, or half a listing,
/// must not pass for a bucket from which files were deleted.
pub(super) fn read(
    body: &[u8],
    root: &str,
    mut visit: impl FnMut(Element<'_>) -> Result<(), Invalid>,
) -> Result<(), Invalid> {
    let mut reader = Reader::from_str(str::from_utf8(body).map_err(|_| MALFORMED)?);
    reader.config_mut().expand_empty_elements = true;
    let (mut path, mut text) = (String::new(), String::new());
    let (mut is_inside, mut is_encoded) = (false, false);
    loop {
        match reader.read_event().map_err(|_| MALFORMED)? {
            Event::Start(start) => {
                let local_name = start.local_name();
                let name: &str = local_name.as_ref();
                if is_inside {
                    path.extend(["/", name]);
                }
                if path.len() > LONGEST_PATH || name.contains('/') || (!is_inside && name != root) {
                    return Err(MALFORMED);
                }
                let encoded = start.try_get_attribute("Encoded");
                is_encoded = matches!(encoded, Ok(Some(flag)) if flag.value == "true");
                is_inside = true;
                text.clear();
            }
            Event::Text(part) => text += &part.xml10_content(),
            Event::CData(part) => text += &part.xml10_content(),
            Event::GeneralRef(name) => match name.resolve_char_ref().map_err(|_| MALFORMED)? {
                Some(character) => text.push(character),
                None => text += resolve_xml_entity(&name.xml10_content()).ok_or(MALFORMED)?,
            },
            Event::End(_) => {
                visit(Element {
                    path: &path,
                    text: &text,
                    is_encoded,
                })?;
                text.clear();
                match path.rfind('/') {
                    Some(parent) => path.truncate(parent),
                    None => return Ok(()),
                }
            }
            Event::Eof => return Err(MALFORMED),
            _ => {}
        }
    }
}
