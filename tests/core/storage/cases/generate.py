"""Writes the files that test_hdf5.c and test_zip.c read, with h5py and zipfile."""

import zipfile
from pathlib import Path

import h5py
import numpy as np

HERE = Path(__file__).parent
RAMP = np.arange(60).reshape(10, 3, 2)

with h5py.File(HERE / "sound.h5", "w", userblock_size=512) as file:
    for code in ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]:
        file[f"little/{code}"] = RAMP.astype(f"<{code}")
        file[f"big/{code}"] = RAMP.astype(f">{code}")
    file["bool"] = RAMP % 3 == 0
    file["scalar"] = 2.5
    file["alias"] = h5py.SoftLink("/little/f4")
    file.create_dataset("chunked", data=RAMP.astype(">i2"), chunks=(4, 2, 2), compression="gzip", shuffle=True)
    file.create_dataset("unwritten", shape=(10, 3, 2), dtype="f4", fillvalue=7)
    file["words"] = ["café", "", "tea"]
    file.attrs["variable"] = "café"
    file.attrs["fixed"] = np.array([b"a", b"full"], "S4")
    file.attrs["empty"] = []

with h5py.File(HERE / "reaching.h5", "w") as file:
    file["plain"] = RAMP
    file["linked"] = h5py.ExternalLink("sound.h5", "/little")
    file.create_dataset("stored", shape=(4,), dtype="u1", external=[("generate.py", 0, 4)])
    layout = h5py.VirtualLayout(RAMP.shape, "f4")
    layout[:] = h5py.VirtualSource("sound.h5", "little/f4", RAMP.shape)
    file.create_virtual_dataset("virtual", layout)
    file.create_dataset("filtered", data=RAMP, compression="lzf")
    file["records"] = np.zeros(2, "i4,f4")

with h5py.File(HERE / "layouts.h5", "w", libver=("v110", "v110")) as file:
    ramps = file.create_group("ramps", track_order=True)
    for name, options in {
        "whole_rows": dict(chunks=(3, 3, 2)),
        "tiles": dict(chunks=(4, 2, 1)),
        "one_chunk": dict(chunks=(10, 3, 2), compression="gzip"),
        "checked": dict(chunks=(3, 1, 2), compression="gzip", shuffle=True, fletcher32=True),
        "growing": dict(chunks=(3, 2, 4), maxshape=(10, 3, None), shuffle=True),
        "growing_twice": dict(chunks=(16, 2, 2), maxshape=(None, None, 2), fletcher32=True),
        "scaled": dict(chunks=(4, 2, 2), scaleoffset=0),
        "szip": dict(chunks=(5, 3, 2), compression="szip"),
    }.items():
        ramps.create_dataset(name, data=RAMP.astype("i4"), **options)
    compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    compact.set_layout(h5py.h5d.COMPACT)
    ramps.create_dataset("compact", data=RAMP.astype(">f8"), dcpl=compact)
    skipped = ramps.create_dataset("filter_skipped", data=RAMP.astype("u1"), chunks=(5, 3, 2), compression="gzip")
    skipped.id.write_direct_chunk((5, 0, 0), RAMP[5:].astype("u1").tobytes(), filter_mask=1)
    file.create_dataset("sparse", shape=(5000, 2), dtype=">i2", chunks=(1, 2), maxshape=(None, 2), fillvalue=7)[40] = 3
    file.create_dataset("many_words", data=np.array([b"tea"] * 5000), compression="gzip")
    file.create_dataset("checked", data=np.frombuffer(b"seven b", "u1"), fletcher32=True)
    file["same"] = ramps
    ramps["top"] = file["/"]
    file["dangling"] = h5py.SoftLink("/nowhere")

with zipfile.ZipFile(HERE / "deflated.zip", "w", zipfile.ZIP_DEFLATED) as archive:
    archive.writestr("ramp", bytes(i % 251 for i in range(100_000)))
