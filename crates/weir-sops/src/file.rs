//! Decrypting a file: a generator's input, a patch, or a value of a Secret.

use std::sync::Mutex;

use weir_yaml::FileId;

use crate::cipher::{Cipher, Plain};
use crate::metadata::Metadata;
use crate::tree::{Item, Value};
use crate::{Error, Format, Keys, Problem};

const MOST_BYTES: usize = 5 << 20;
/// Each value needs one of these signs, and an encrypted one has nine. Read, it takes hundreds of bytes.
const SIGNS: &[u8] = b",:[{?\n";
const MOST_SIGNS: usize = 500_000;
/// A file with this many takes about as much memory as a small build.
const MANY_SIGNS: usize = 10_000;

/// No budget counts a decryption, so the large ones of all builds take turns.
static TURN: Mutex<()> = Mutex::new(());

impl Keys {
    /// The plaintext of a file, or `None` if it is not a SOPS document of this format.
    pub fn decrypt_file(&self, content: &[u8], format: Format) -> Result<Option<Vec<u8>>, Error> {
        self.convert(content, &[format], format)
    }

    /// Decrypts a document that has one of the formats `inputs`, and writes it as `output`.
    pub(crate) fn convert(
        &self,
        content: &[u8],
        inputs: &[Format],
        output: Format,
    ) -> Result<Option<Vec<u8>>, Error> {
        let Ok(text) = weir_yaml::decode(content, FileId::default()) else {
            return Ok(None);
        };
        let Some(input) = inputs.iter().find(|format| format.is_encrypted(&text)) else {
            return Ok(None);
        };
        let signs = text.bytes().filter(|byte| SIGNS.contains(byte));
        let signs = signs.count() + text.matches("- ").count();
        if content.len() > MOST_BYTES || signs > MOST_SIGNS {
            return Err(Problem::TooLarge.into());
        }
        let is_large = signs > MANY_SIGNS;
        let read = || {
            let turn = is_large.then(|| TURN.lock());
            let mut documents = input.read(&text)?;
            let sections = documents.iter_mut().map(|items| input.take_metadata(items));
            // Every document of a file has the same section.
            let section = Vec::from_iter(sections.flatten()).into_iter().next();
            let metadata = Metadata::new(&section.ok_or(Problem::Metadata)?);
            Ok::<_, Error>((metadata, (documents, turn)))
        };
        let (metadata, first) = read()?;
        // A key service may keep it waiting, so a large file gives up its turn, and is read again.
        let kept = Some(first).filter(|_| !is_large);
        let cipher = metadata.open(self)?;
        let (mut documents, _turn) = match kept {
            Some(kept) => kept,
            None => read()?.1,
        };
        for items in &mut documents {
            decrypt(items, true, &cipher, &mut Vec::new())?;
        }
        Ok(Some(output.write(&documents)?))
    }
}

fn decrypt(
    items: &mut [Item],
    keyed: bool,
    cipher: &Cipher,
    path: &mut Vec<String>,
) -> Result<(), Error> {
    for item in items {
        let Item::Entry(entry) = item else {
            // Like sops, leave a comment as it is if it does not decrypt.
            if let Ok(Some(Plain::Comment(text))) = cipher.scalar(item.comment(), path) {
                *item = Item::Comment(text);
            }
            continue;
        };
        let depth = path.len();
        path.extend(keyed.then(|| entry.key.clone()));
        let plain = match &mut entry.value {
            Value::Null => None,
            Value::Map(items) => decrypt(items, true, cipher, path).map(|()| None)?,
            Value::List(items) => decrypt(items, false, cipher, path).map(|()| None)?,
            scalar => {
                let text = match scalar {
                    Value::Text(bytes) => str::from_utf8(bytes).ok(),
                    _ => None,
                };
                let plain = cipher.scalar(text, path);
                plain.map_err(|problem| problem.on_line(entry.line))?
            }
        };
        path.truncate(depth);
        match plain {
            Some(Plain::Value(value)) => entry.value = value,
            Some(Plain::Comment(text)) => *item = Item::Comment(text),
            None => {}
        }
    }
    Ok(())
}
