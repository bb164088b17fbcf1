//! Reads and writes meshes, files of fields, captures and schedule files.

pub(crate) mod capture;
pub(crate) mod netcdf;
mod npz;
mod schedules;
mod serialbox;

pub(crate) use self::netcdf::{Labels, Template};
pub use schedules::{read_schedule, write_schedule};

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use stencil_runtime::Field;
use stencil_runtime::files::Staged;
use stencil_runtime::mesh::Mesh;

/// The error for a file that cannot be read or written, with its path and the reason.
#[derive(Debug, thiserror::Error)]
#[error("{}: {reason}", path.display())]
pub struct FileError {
    path: PathBuf,
    reason: String,
}

/// The reason for a failure, without the file's path.
pub type Reason = Box<dyn std::error::Error>;

fn at<T>(path: &Path, action: impl FnOnce() -> Result<T, Reason>) -> Result<T, FileError> {
    action().map_err(|reason| FileError { path: path.to_owned(), reason: reason.to_string() })
}

/// A field with the names that a file gives it and its dimensions.
#[derive(Clone, Copy, Debug)]
pub struct NamedField<'a> {
    /// The field's name.
    pub name: &'a str,
    /// The dimension of each axis.
    pub dims: &'a [String],
    /// The field's values.
    pub field: &'a Field,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Npz,
    Npy,
    NetCdf,
}

impl Format {
    /// Detects the format from the file's first bytes, as grid files come with many different extensions.
    fn of_contents(path: &Path) -> Result<Option<Self>, Reason> {
        let mut magic = Vec::new();
        File::open(path)?.take(4).read_to_end(&mut magic)?;
        match magic[..] {
            [] => Err("the file is empty".into()),
            [b'P', b'K', ..] => Ok(Some(Self::Npz)),
            [0x93, b'N', b'U', b'M'] => Ok(Some(Self::Npy)),
            [b'C', b'D', b'F', ..] | [0x89, b'H', b'D', b'F'] => Ok(Some(Self::NetCdf)),
            [0x1f, 0x8b, ..] => Err("the file is compressed with gzip; unpack it first".into()),
            _ => Ok(None),
        }
    }

    fn of_name(path: &Path) -> Result<Self, Reason> {
        match path.extension().map(|ending| ending.to_string_lossy().to_lowercase()).as_deref() {
            Some("npz") => Ok(Self::Npz),
            Some("nc" | "nc4") => netcdf::check_available().map(|()| Self::NetCdf),
            _ => Err("the name must end in .npz or .nc, which chooses the format".into()),
        }
    }
}

/// The convention that a mesh follows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MeshFormat {
    /// The mesh is built in, and has no file.
    BuiltIn,
    /// ICON's grid file.
    Icon,
    /// MPAS's mesh file.
    Mpas,
    /// UGRID, with the name of the variable that describes the mesh.
    Ugrid(String),
}

/// A mesh, and how its file describes it.
#[derive(Debug)]
pub struct MeshFile {
    /// The mesh.
    pub mesh: Mesh,
    /// The file's convention.
    pub format: MeshFormat,
    /// The file's dimensions of cells, edges and vertices, where it has them.
    pub dims: [Option<String>; 3],
}

/// Reads the mesh in an ICON, MPAS or UGRID file. If a UGRID file holds several, the path is `FILE@NAME`.
pub fn read_grid(path: &Path) -> Result<Mesh, FileError> {
    read_mesh_file(path).map(|file| file.mesh)
}

fn read_mesh_file(path: &Path) -> Result<MeshFile, FileError> {
    let (file, name) = split_choice(path);
    at(path, || match Format::of_contents(file)? {
        Some(Format::NetCdf) => netcdf::read_mesh(file, name),
        _ => Err("not a mesh: it is not a NetCDF file".into()),
    })
}

/// Reads a mesh as [`read_grid`] does, or makes the built-in mesh of that name if there is no such file.
pub fn open_mesh(path: &Path) -> Result<MeshFile, FileError> {
    if split_choice(path).0.exists() {
        return read_mesh_file(path);
    }
    at(path, || {
        let absent = "no such file, nor a built-in mesh such as R2B5 or torus4x3";
        let mesh = path.to_str().and_then(Mesh::built_in).ok_or(absent)??;
        Ok(MeshFile { mesh, format: MeshFormat::BuiltIn, dims: Default::default() })
    })
}

/// Splits `FILE@CHOICE` into its parts. A path that names a file as it stands has no choice.
pub fn split_choice(path: &Path) -> (&Path, Option<&str>) {
    let parts = path.to_str().filter(|_| !path.exists()).and_then(|path| path.rsplit_once('@'));
    parts
        .filter(|(file, _)| Path::new(file).is_file())
        .map_or((path, None), |(file, choice)| (Path::new(file), Some(choice)))
}

/// Returns the files that [`FieldFile::open`] or [`read_grid`] may read for this path.
pub(crate) fn parts(path: &Path) -> Vec<PathBuf> {
    let whole = || vec![split_choice(path).0.to_owned()];
    serialbox::locate(path).map_or_else(whole, |(metadata, _)| serialbox::parts(&metadata))
}

/// What an axis of an array runs along.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    X,
    Y,
    Z,
    Time,
    /// The cells, edges or vertices of a mesh.
    Mesh,
}

trait Reader {
    fn names(&self) -> Vec<String>;
    /// Returns the names of an array's dimensions, or nothing if the format does not name them.
    fn dims(&self, name: &str) -> Vec<String>;
    /// Returns the direction that the file states for one of its dimensions.
    fn direction(&self, _dim: &str) -> Option<Direction> {
        None
    }
    fn read(&self, name: &str) -> Result<Field, Reason>;
    /// Reads a neighbour table, whose entries count from 0, with -1 for a missing neighbour.
    fn read_table(&self, name: &str) -> Result<Field, Reason> {
        self.read(name)
    }
    /// Returns whether arrays are stored as a Fortran model holds them: in padded blocks, with positions that count
    /// from 1.
    fn is_from_fortran(&self) -> bool {
        false
    }
    fn as_netcdf(&self) -> Option<&netcdf::Fields> {
        None
    }
}

/// An open `.npz`, `.npy` or NetCDF file of fields, or a Serialbox savepoint.
pub struct FieldFile {
    path: PathBuf,
    reader: Box<dyn Reader>,
}

impl FieldFile {
    /// Opens a file, whose contents decide the format. The path of a savepoint is `MetaData-PREFIX.json@NAME`, followed
    /// by any `,KEY=VALUE` that is needed to tell it from others of that name. An `.npy` file holds one field, whose
    /// name is the file's name without its extension. The path `FILE@time=3` reads one index of a NetCDF file's
    /// dimension, counted from 0, or from the end if it is negative.
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let (whole, choices) = split_choice(path);
        let reader = at(path, || match serialbox::locate(path) {
            Some((file, savepoint)) => serialbox::open(&file, &savepoint),
            None => match Format::of_contents(whole)? {
                Some(Format::NetCdf) => Ok(Box::new(netcdf::Fields::open(whole, choices)?) as Box<dyn Reader>),
                Some(_) if choices.is_some() => Err("only a NetCDF file has named dimensions to choose from".into()),
                Some(Format::Npz) => npz::open(path),
                Some(Format::Npy) => npz::open_single(path),
                None => Err("not an .npz or NetCDF file, nor an .npy file or Serialbox's MetaData-PREFIX.json".into()),
            },
        })?;
        Ok(Self { path: path.to_owned(), reader })
    }

    /// Returns the path that was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the names of the fields in the file.
    pub fn names(&self) -> Vec<String> {
        self.reader.names()
    }

    /// Returns the names of a field's dimensions, or nothing if the format does not name them, as `.npz` does not.
    pub fn dims(&self, name: &str) -> Vec<String> {
        self.reader.dims(name)
    }

    pub(crate) fn is_from_fortran(&self) -> bool {
        self.reader.is_from_fortran()
    }

    pub(crate) fn direction(&self, dim: &str) -> Option<Direction> {
        self.reader.direction(dim)
    }

    /// Returns the NetCDF variable `name` as the template of `field`, or `None` in any other format. `sources` returns
    /// the variable's axis for each of the field's, given the shape in which the variable is read.
    pub(crate) fn template<'a>(
        &'a self,
        name: &str,
        field: NamedField<'a>,
        sources: impl FnOnce(&[i64]) -> Option<Vec<usize>>,
    ) -> Option<Template<'a>> {
        let file = self.reader.as_netcdf()?;
        let variable = file.variable(name)?;
        let sources = sources(&Vec::from_iter(file.chosen_ranges(&variable).iter().map(|range| range.len() as i64)))?;
        Some(Template { file, variable, field, sources })
    }

    pub(crate) fn read_table(&self, name: &str) -> Result<Field, FileError> {
        at(&self.path, || {
            self.reader.read_table(name).map_err(|reason| format!("cannot read `{name}`: {reason}").into())
        })
    }

    /// Reads a field with the type and the axes that it has in the file. Each axis starts at 0.
    ///
    /// Packed values are unpacked. A float that the file marks as missing is NaN, and such an integer is refused.
    pub fn read(&self, name: &str) -> Result<Field, FileError> {
        at(&self.path, || self.reader.read(name).map_err(|reason| format!("cannot read `{name}`: {reason}").into()))
    }
}

/// Fails if [`write_fields`] is sure to fail, so that a caller can find out before long work. Creates no file.
pub(crate) fn check_fields_writable(path: &Path) -> Result<(), FileError> {
    at(path, || Format::of_name(path))?;
    check_writable(path)
}

/// Fails if [`write_text`] is sure to fail. Creates no file.
pub(crate) fn check_writable(path: &Path) -> Result<(), FileError> {
    at(path, || Ok(Staged::new(path, 0o666).map(drop)?))
}

/// Writes fields as `.npz` or `.nc`, by the extension of `path`. On failure, a file already at `path` stays as it was.
pub fn write_fields(path: &Path, fields: &[NamedField<'_>]) -> Result<(), FileError> {
    write_labelled(path, fields, &[])
}

/// Returns whether a file of fields with this name has room for [`Labels`].
pub(crate) fn takes_labels(path: &Path) -> bool {
    matches!(Format::of_name(path), Ok(Format::NetCdf))
}

/// Like [`write_fields`]. A NetCDF file also gets the labels of the first fields.
pub(crate) fn write_labelled(path: &Path, fields: &[NamedField<'_>], labels: &[Labels]) -> Result<(), FileError> {
    at(path, || {
        let format = Format::of_name(path)?;
        let staged = Staged::new(path, 0o666)?;
        match format {
            Format::NetCdf => netcdf::write_fields(staged.file(), path, fields, labels)?,
            _ => npz::write(staged.file(), fields)?,
        }
        Ok(staged.commit(true)?)
    })
}

/// Writes text. On failure, a file already at `path` stays as it was.
pub fn write_text(path: &Path, text: &str) -> Result<(), FileError> {
    write_together(&[(path.to_owned(), text.into())])
}

/// Writes files, of which none appears before all are complete.
pub(crate) fn write_together(files: &[(PathBuf, Vec<u8>)]) -> Result<(), FileError> {
    let stage = |path: &Path, contents: &[u8]| -> io::Result<_> {
        let staged = Staged::new(path, 0o666)?;
        staged.file().write_all(contents).map(|()| staged)
    };
    let staged = files.iter().map(|(path, contents)| at(path, || Ok(stage(path, contents)?)));
    let staged = staged.collect::<Result<Vec<_>, _>>()?;
    files.iter().zip(staged).try_for_each(|((path, _), staged)| at(path, || Ok(staged.commit(true)?)))
}
