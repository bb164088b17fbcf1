//! NumPy's `.npz`: a zip archive of `.npy` arrays.

use std::cell::RefCell;
use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::Path;

use npyz::{Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use stencil_runtime::{DType, Field, Scalar};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{NamedField, Reader, Reason};
use crate::elements;

const TYPES: [(DType, TypeChar); 7] = [
    (DType::Bool, TypeChar::Bool),
    (DType::I8, TypeChar::Int),
    (DType::I16, TypeChar::Int),
    (DType::I32, TypeChar::Int),
    (DType::I64, TypeChar::Int),
    (DType::F32, TypeChar::Float),
    (DType::F64, TypeChar::Float),
];

struct Archive(RefCell<ZipArchive<BufReader<File>>>);

pub(super) fn open(path: &Path) -> Result<Box<dyn Reader>, Reason> {
    let archive = ZipArchive::new(BufReader::new(File::open(path)?))
        .map_err(|error| format!("the .npz file is cut short or damaged ({error})"))?;
    Ok(Box::new(Archive(RefCell::new(archive))))
}

impl Reader for Archive {
    fn names(&self) -> Vec<String> {
        self.0.borrow().file_names().filter_map(|name| Some(name.ok()?.strip_suffix(".npy")?.to_owned())).collect()
    }

    fn dims(&self, _: &str) -> Vec<String> {
        Vec::new()
    }

    fn read(&self, name: &str) -> Result<Field, Reason> {
        let mut archive = self.0.borrow_mut();
        let mut entry = archive.by_name(&format!("{name}.npy"))?;
        let header = NpyHeader::from_reader(&mut entry)?;
        let (dtype, endianness) = element_type(&header.dtype())?;
        // Reading to the end is what checks the archive's checksum.
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes)?;

        let shape = header.shape();
        let expected = shape.iter().try_fold(dtype.size() as u64, |size, &extent| size.checked_mul(extent));
        if expected != Some(bytes.len() as u64) {
            return Err(format!("its {} bytes do not make a {dtype} array of shape {shape:?}", bytes.len()).into());
        }
        let ranges: Vec<_> = shape.iter().map(|&extent| 0..extent as i64).collect();
        let mut order: Vec<_> = (0..shape.len()).collect();
        if header.order() == Order::Fortran {
            order.reverse();
        }
        let mut stored = bytes.chunks_exact(dtype.size());
        Ok(elements::field_from_fn(dtype, &ranges, &order, |_| {
            let bytes = stored.next().unwrap_or_default().iter();
            let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
            let bits = if endianness == Endianness::Big { bytes.fold(0, append) } else { bytes.rfold(0, append) };
            Scalar::from_bits(dtype, bits)
        })?)
    }
}

fn element_type(stored: &npyz::DType) -> Result<(DType, Endianness), Reason> {
    if let npyz::DType::Plain(plain) = stored {
        let matches =
            |(dtype, kind): &(DType, _)| *kind == plain.type_char() && plain.num_bytes() == Some(dtype.size());
        if let Some((dtype, _)) = TYPES.into_iter().find(matches) {
            return Ok((dtype, plain.endianness()));
        }
    }
    Err(format!("its type is {}, and a field holds bools, signed integers, f32 or f64", stored.descr()).into())
}

/// `others` are entries that are no arrays.
pub(super) fn write(path: &Path, fields: &[NamedField<'_>], others: &[(&str, &[u8])]) -> Result<(), Reason> {
    let mut archive = ZipWriter::new(BufWriter::new(File::create(path)?));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for (name, contents) in others {
        archive.start_file(name, options)?;
        archive.write_all(contents)?;
    }
    for NamedField { name, field, .. } in fields {
        let dtype = field.dtype();
        let (_, kind) = TYPES.into_iter().find(|&(known, _)| known == dtype).ok_or("NumPy lacks this type")?;
        let shape: Vec<_> = field.axes().iter().map(|axis| axis.extent()).collect();
        archive.start_file(format!("{name}.npy"), options)?;
        let mut entry = WriteOptions::new_header_only()
            .dtype(npyz::DType::Plain(format!("<{}{}", kind.to_str(), dtype.size()).parse()?))
            .shape(&shape)
            .writer(BufWriter::new(&mut archive))
            .write_header_only()?;
        for value in elements::values(field) {
            entry.write_all(&value.to_bits().to_le_bytes()[..dtype.size()])?;
        }
        entry.flush()?;
    }
    Ok(archive.finish()?.flush()?)
}
