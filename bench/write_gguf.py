"""Usage: write_gguf.py FOLDER OUT.gguf

Writes a Llama's bfloat16 weights as float16, the faster 16-bit type in llama.cpp, for llama-bench to time. The file has
no tokenizer, and its heads keep the order of transformers, so it is good for nothing else.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np

folder = Path(sys.argv[1])
config = json.loads((folder / "config.json").read_text())
writer = gguf.GGUFWriter(sys.argv[2], "llama")
writer.add_tokenizer_model("no_vocab")
writer.add_vocab_size(config["vocab_size"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_block_count(config["num_hidden_layers"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(config["num_attention_heads"])
writer.add_head_count_kv(config["num_key_value_heads"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

content = (folder / "model.safetensors").read_bytes()
start = 8 + int.from_bytes(content[:8], "little")
header = json.loads(content[8:start])
header.pop("__metadata__", None)
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, entry in header.items():
    begin, end = entry["data_offsets"]
    bits = np.frombuffer(content[start + begin : start + end], np.uint16).reshape(entry["shape"])
    values = (bits.astype(np.uint32) << 16).view(np.float32)
    writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values.astype(np.float16) if bits.ndim > 1 else values)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
