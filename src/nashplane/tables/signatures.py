"""Which format a file has, by its first bytes. Some formats are known only to be refused."""

import re
from codecs import BOM_UTF8

from nashplane.errors import InputError

#: How many bytes are looked at. An ARFF file may start with pages of comments.
START_BYTES = 1 << 16
SIGNATURES = {
    "parquet": rb"PAR1[\x00-\x08\x0e-\x1f]",
    "numpy": rb"\x93NUMPY|PK\x03\x04.{0,296}\.npy",
    "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00",
    "spss": rb"\$FL[23]@",
    "sas": rb"\x00{12}\xc2\xea\x81\x60",
    "xpt": rb"HEADER RECORD\*{7}LIB",
    "arff": rb"(?i:\s*+(?:%[^\r\n]*+\s*+)*+@(?:relation|attribute)\s)",
    # Any comments and rows of zeros, and then a label with its first index:value.
    "libsvm": rb"(?:(?:#[^\n]*+|[-+\d. \t\r]*+)\n)*+"
    rb" *[-+]?[\d.e]+[ \t]+(?:qid:\d+ +)?\d+:[-+.\w]+\s",
}
#: What each is called, the endings of its names, and its first bytes.
NOT_READ = (
    ("an R data file", ".rds .rdata .rda", rb"RD[ABX][23]\n|X\n\x00\x00\x00[\x02\x03]"),
    ("a MATLAB file", "", rb"MATLAB \d\.\d MAT-file"),
    ("an HDF5 or NetCDF file", "", rb"\x89HDF\r\n|CDF[\x01\x02\x05]"),
    ("an Access database", ".accdb .mdb", rb"\x00\x01\x00\x00Standard (?:ACE|Jet) DB"),
    ("a Python pickle", ".pkl .pickle .joblib .pt .pth", rb"\x80[\x02-\x05][^\x00]"),
    ("an SQLite or DuckDB database", "", rb"SQLite format 3\x00|.{8}DUCK.\x00"),
    ("a Feather or Arrow file", ".feather .arrow", rb"ARROW1\x00|FEA1\x00"),
    ("an ORC or Avro file", ".orc .avro", rb"Obj\x01"),
    ("a dBase file", ".dbf", None),
    ("a portable or encrypted SPSS file", ".por", rb".{36}ENCRYPTEDSAV"),
    ("a SAS catalogue or CPORT file", ".sas7bcat", rb"\*\*COMPRESSED\*\*"),
    ("JSON", ".json .jsonl .ndjson", rb'\s*+(?:\[\s*+)?\{\s*+"[^"\n]*+"\s*+:'),
    ("XML or HTML", "", rb"(?i:\s*+<(?:\?xml|!doctype|html|table)\b)"),
    ("a document", ".docx .doc .odt .pptx .numbers", rb"%PDF-\d"),
    ("an image", "", rb"\x89PNG|\xff\xd8\xff|.{128}DICM\x02\x00"),
    ("a 7-Zip, RAR or tar archive", ".tgz", rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar(?:\x00|  \x00)"),
    ("a Git LFS pointer to a file", "", rb"version https://git-lfs"),
)
#: These need not start with a signature, and their endings are used for text too.
BINARY_ENDINGS = {".mat": "a MATLAB file", ".h5": "an HDF5 file", ".hdf5": "an HDF5 file"}
PACKED = rb"\x1f\x8b\x08|BZh\d1AY&SY|\xfd7zXZ\x00|\x28\xb5\x2f\xfd"


def recognise(start: bytes, ending: str) -> str:
    """The format of a file that starts with these bytes, and whose name has this ending."""
    start = start.removeprefix(BOM_UTF8) + b"\n"

    def has(signature: bytes | None) -> bool:
        return bool(signature and re.match(signature, start, re.DOTALL))

    names = [name for name, own, sign in NOT_READ if has(sign) or ending in own.split()]
    if ending in BINARY_ENDINGS and b"\0" in start:
        names.append(BINARY_ENDINGS[ending])
    if names:
        raise InputError(f"it is {names[0]}, which is not read: save the table as CSV or Parquet")
    if has(PACKED):
        raise InputError("it is compressed, so its name must end in .gz, .bz2, .xz or .zst")
    return next((kind for kind, signature in SIGNATURES.items() if has(signature)), "csv")
