//! Arrow fields as Delta fields, and back.

use arrow::datatypes::{DataType, Field, FieldRef, Schema, UnionFields, UnionMode};
use deltalake_core::kernel::{
    ArrayType, DataType as DeltaType, MapType, MetadataValue, PrimitiveType, StructField, StructType,
};
use hashdiff_core::types::{map_of, members, parse_type, plain};
use hashdiff_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::cells::microseconds;

/// Field metadata that holds a [`Spelling`], where Delta's type does not tell the logical one.
const TYPE_KEY: &str = "hashdiff.type";
/// Field metadata that marks a column as part of another.
const REST_KEY: &str = "hashdiff.rest";

fn primitives() -> [(PrimitiveType, DataType); 13] {
    [
        (PrimitiveType::Boolean, DataType::Boolean),
        (PrimitiveType::Byte, DataType::Int8),
        (PrimitiveType::Short, DataType::Int16),
        (PrimitiveType::Integer, DataType::Int32),
        (PrimitiveType::Long, DataType::Int64),
        (PrimitiveType::Float, DataType::Float32),
        (PrimitiveType::Double, DataType::Float64),
        (PrimitiveType::String, DataType::Utf8),
        (PrimitiveType::Binary, DataType::Binary),
        (PrimitiveType::Date, DataType::Date32),
        (PrimitiveType::Timestamp, microseconds(true)),
        (PrimitiveType::TimestampNtz, microseconds(false)),
        (PrimitiveType::Void, DataType::Null),
    ]
}

/// The Delta field for a file's field that stands for the plain type `logical`.
pub(super) fn field(stored: &Field, logical: &DataType) -> Result<StructField> {
    let name = stored.name();
    let data_type =
        to_delta(stored.data_type()).map_err(|error| error.context(format!("cannot store column {name}")))?;
    let mut field = StructField::nullable(name, data_type);
    if &plain(stored.data_type()) != logical {
        // As text, because not every reader keeps metadata of other kinds.
        field.metadata.insert(TYPE_KEY.into(), MetadataValue::String(serde_json::to_string(&Spelling::of(logical))?));
    }
    Ok(field)
}

/// The Delta field that keeps the finest digits of the one before it.
pub(super) fn rest_field(stored: &Field) -> Result<StructField> {
    let mut field = field(stored, stored.data_type())?;
    field.metadata.insert(REST_KEY.into(), MetadataValue::String("true".into()));
    Ok(field)
}

pub(super) fn schema(fields: Vec<StructField>) -> Result<StructType> {
    StructType::try_new(fields).map_err(|error| Error::new(ErrorKind::Schema, error.to_string()))
}

fn to_delta(stored: &DataType) -> Result<DeltaType> {
    let unknown = || Error::new(ErrorKind::Schema, format!("Delta Lake has no type for {stored}"));
    let inner = |field: &FieldRef| to_delta(field.data_type());
    Ok(match (stored, &members(stored)[..]) {
        (&DataType::Decimal128(precision, scale), _) => {
            DeltaType::decimal(precision, scale as u8).map_err(|_| unknown())?
        }
        (DataType::List(item), _) => ArrayType::new(inner(item)?, true).into(),
        (DataType::Map(..), [key, value]) => MapType::new(inner(key)?, inner(value)?, true).into(),
        (DataType::Struct(_), fields) => {
            let fields = fields.iter().map(|field| Ok(StructField::nullable(field.name(), inner(field)?)));
            schema(fields.collect::<Result<_>>()?)?.into()
        }
        _ => DeltaType::Primitive(primitives().into_iter().find(|(_, arrow)| arrow == stored).ok_or_else(unknown)?.0),
    })
}

/// The columns that a Delta schema stands for.
pub(super) fn logical(schema: &StructType) -> Result<Schema> {
    let column = |field: &StructField| {
        let data_type = match field.metadata.get(TYPE_KEY) {
            Some(MetadataValue::String(text)) => {
                serde_json::from_str(text).ok().and_then(Spelling::into_type).ok_or_else(|| unreadable(text))
            }
            _ => from_delta(&field.data_type),
        };
        let data_type = data_type.map_err(|error| error.context(format!("column {}", field.name)))?;
        Ok(Field::new(&field.name, plain(&data_type), true))
    };
    let fields = schema.fields().filter(|field| !field.metadata.contains_key(REST_KEY));
    Ok(Schema::new(fields.map(column).collect::<Result<Vec<_>>>()?))
}

fn from_delta(data_type: &DeltaType) -> Result<DataType> {
    Ok(match data_type {
        DeltaType::Primitive(PrimitiveType::Decimal(decimal)) => {
            DataType::Decimal128(decimal.precision(), decimal.scale() as i8)
        }
        DeltaType::Primitive(primitive) => {
            primitives().into_iter().find(|(delta, _)| delta == primitive).ok_or_else(|| unreadable(primitive))?.1
        }
        DeltaType::Array(array) => DataType::new_list(from_delta(array.element_type())?, true),
        DeltaType::Map(map) => map_of(from_delta(map.key_type())?, from_delta(map.value_type())?),
        DeltaType::Struct(fields) => {
            let fields = fields.fields().map(|field| Ok(Field::new(&field.name, from_delta(&field.data_type)?, true)));
            DataType::Struct(fields.collect::<Result<_>>()?)
        }
        DeltaType::Variant(_) => return Err(unreadable("variant")),
    })
}

fn unreadable(data_type: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unsupported, format!("cannot read the type {data_type}"))
        .with_hint("export the table to Parquet without this column, or with it as text")
}

/// A plain type as the log records it. Arrow's own spelling does not survive every name of a nested field.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Spelling {
    List(Box<Self>),
    FixedList(Box<Self>, u32),
    Map(Box<Self>, Box<Self>),
    Struct(Vec<(String, Self)>),
    Union {
        dense: bool,
        variants: Vec<(i8, String, Self)>,
    },
    /// A timestamp's type without its zone, and the zone, which need not be one that Arrow knows.
    Zoned(Box<Self>, String),
    #[serde(untagged)]
    Arrow(String),
}

impl Spelling {
    fn of(data_type: &DataType) -> Self {
        let inner = |field: &FieldRef| Self::of(field.data_type());
        match (data_type, &members(data_type)[..]) {
            (DataType::List(item), _) => Self::List(inner(item).into()),
            (DataType::FixedSizeList(item, size), _) => Self::FixedList(inner(item).into(), *size as u32),
            (DataType::Map(..), [key, value]) => Self::Map(inner(key).into(), inner(value).into()),
            (DataType::Struct(_), fields) => {
                Self::Struct(fields.iter().map(|it| (it.name().clone(), inner(it))).collect())
            }
            (DataType::Union(fields, mode), _) => Self::Union {
                dense: *mode == UnionMode::Dense,
                variants: fields.iter().map(|(id, field)| (id, field.name().clone(), inner(field))).collect(),
            },
            (DataType::Timestamp(unit, Some(zone)), _) => {
                Self::Zoned(Self::of(&DataType::Timestamp(*unit, None)).into(), zone.to_string())
            }
            (other, _) => Self::Arrow(other.to_string()),
        }
    }

    fn into_type(self) -> Option<DataType> {
        let field = |name: String, spelling: Self| Some(Field::new(name, spelling.into_type()?, true));
        Some(match self {
            Self::List(item) => DataType::new_list(item.into_type()?, true),
            Self::FixedList(item, size) => {
                DataType::new_fixed_size_list(item.into_type()?, size.try_into().ok()?, true)
            }
            Self::Map(key, value) => map_of(key.into_type()?, value.into_type()?),
            Self::Struct(fields) => {
                DataType::Struct(fields.into_iter().map(|(name, inner)| field(name, inner)).collect::<Option<_>>()?)
            }
            Self::Union { dense, variants } => {
                let variants = variants.into_iter().map(|(id, name, inner)| Some((id, field(name, inner)?)));
                let (ids, fields): (Vec<_>, Vec<_>) = variants.collect::<Option<_>>()?;
                let mode = if dense { UnionMode::Dense } else { UnionMode::Sparse };
                DataType::Union(UnionFields::try_new(ids, fields).ok()?, mode)
            }
            Self::Zoned(timestamp, zone) => match timestamp.into_type()? {
                DataType::Timestamp(unit, _) => DataType::Timestamp(unit, Some(zone.into())),
                _ => return None,
            },
            Self::Arrow(text) => parse_type(&text).ok()?,
        })
    }
}
