"""The stored format. Every later release must open it: a change needs a new SCHEMA_VERSION and a migration.

Rows are appended and set to NULL, but never deleted. DELETE makes SQLite move cells between pages, which leaves
copies that `secure_delete` does not overwrite. For the same reason, no SQL index holds a subject's data.
"""

from sqlalchemy import BigInteger, Column, Index, Integer, LargeBinary, MetaData, SmallInteger, String, Table

SCHEMA_VERSION = 1

metadata = MetaData()

# One row. Each addition or removal increments `revision`.
state = Table(
    "limbal_gallery",
    metadata,
    Column("schema_version", Integer, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("subject_count", BigInteger, nullable=False),
)

# `subject_key` is the revision that added the subject. A removed subject has only that and `removal_revision`.
subjects = Table(
    "limbal_subjects",
    metadata,
    Column("subject_key", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("subject_id", String(128)),
    Column("id_bucket", Integer),  # the low 20 bits of the CRC-32 of `subject_id`
    Column("enrolled_at", BigInteger),  # seconds since 1970, UTC
    Column("left_score", SmallInteger),  # NULL if that eye is not stored
    Column("right_score", SmallInteger),
    Column("removal_revision", BigInteger),
    Index("limbal_subjects_by_bucket", "id_bucket"),
    Index("limbal_subjects_by_removal", "removal_revision"),
)

# `content` is `Sheet.to_bytes()`. Frame 0 is the eye's best.
sheets = Table(
    "limbal_sheets",
    metadata,
    Column("subject_key", BigInteger, primary_key=True),
    Column("eye", String(5), primary_key=True),
    Column("frame", SmallInteger, primary_key=True),
    Column("content", LargeBinary),
)

# The remaining tables are derived from the sheets. A process reads only the rows of its own `encoder_key`.
encoders = Table(
    "limbal_encoders",
    metadata,
    Column("encoder_key", Integer, primary_key=True),
    Column("identity", String(128), nullable=False, unique=True),
    Column("projection", LargeBinary, nullable=False),
)

templates = Table(
    "limbal_templates",
    metadata,
    Column("subject_key", BigInteger, primary_key=True),
    Column("encoder_key", Integer, primary_key=True),
    Column("eye", String(5), primary_key=True),
    Column("frame", SmallInteger, primary_key=True),
    Column("content", LargeBinary),
)

# Apart from the templates, so that loading the index reads only these.
descriptors = Table(
    "limbal_descriptors",
    metadata,
    Column("subject_key", BigInteger, primary_key=True),
    Column("encoder_key", Integer, primary_key=True),
    Column("eye", String(5), primary_key=True),
    Column("content", LargeBinary),
)
