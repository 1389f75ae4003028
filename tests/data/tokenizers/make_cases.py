"""Trains tiny tokenizers, and records what transformers' AutoTokenizer makes of some texts with each.

Writes cases/*.json here, and the fuzz target's seeds. Needs transformers 5 and tokenizers.
"""

import itertools
import json
import random
import struct
import tempfile
from pathlib import Path

import transformers
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as splitters

HERE = Path(__file__).parent
SEEDS = HERE.parent.parent / "fuzz/seeds/tokenizer"

SENTENCES = [
    "The old mill stands where the river bends, and the wheel turns all day.",
    "The miller's daughter doesn't mind the noise; she'll sleep through it!",
    "In 1887 the mill ground 12,400 sacks of wheat and 300 of rye...",
    "Is the water too low? Then the wheel is still, and the millers mend the race.",
    "Die Mühle am Fluß, le moulin près du café, η μυλόπετρα, 水車小屋.",
]
TEXTS = [
    "",
    "  The  miller's wheel\tisn't STILL ,\r\n\n is it?   ",
    "1887: 12,400½ sacks... 水車の音 🌾🇳🇱",
    "Cafe\u0301 café İ ẞ ΟΔΟΣ ﬁ① q\u0301\u0323 \u1100\u1161\u11a8 가\u11a7 ª\u0301",
    "a\0b\x1c\x85\xa0\u180e\u200b\ufffd▁the ##ing <0x41>",
    # The library's steps know these characters from different versions of Unicode.
    "a\u1c89b\U00031350 1\U00011f50 a\u2e4fb e\u0898\u0323 \u32ff \U00011935\U00011930 ª\u1acf",
    "mill" * 26,
    "[CLS]<s> the <mask> mill</s>the<|endoftext|> [MASK]<|im_end|>\nold <new>  MILLPOND millponds  <end>  x",
]
REQUESTS = [{"first": text} for text in TEXTS] + [
    {"first": "the old mill", "second": "the river", "plain": True},
    {"first": "the old mill", "second": "the river"},
    {"first": SENTENCES[0], "most": 9},
    {"first": "the", "second": SENTENCES[1], "most": 12},
    {"first": SENTENCES[0] * 2, "second": SENTENCES[1], "most": 12},
    {"first": SENTENCES[0] * 2, "second": SENTENCES[1], "most": 13},
    {"first": SENTENCES[0], "second": SENTENCES[1] * 2, "most": 12},
    {"first": SENTENCES[0], "second": SENTENCES[1] * 2, "most": 13},
]

LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BERT_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
ROBERTA_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
OWN_TOKENS = [
    AddedToken("<new>", lstrip=True, normalized=False),
    AddedToken("Millpond", single_word=True),
    AddedToken("<end>", rstrip=True, special=True),
]
AS_IT_IS = {"tokenizer_class": "PreTrainedTokenizerFast"}


def character_map(replacements):
    """SentencePiece's double-array trie, with each node's children at the first free base."""
    units, bases, texts = {}, set(), bytearray()

    def place(node, entries):
        labels = {key[0] if key else 0 for key in entries}
        base = next(b for b in itertools.count(1) if b not in bases and all(b ^ c not in units for c in labels))
        bases.add(base)
        units[node] |= (node ^ base) << 10
        units.update({base ^ label: label for label in labels})
        if b"" in entries:
            units[node] |= 256
            units[base] = 1 << 31 | len(texts)
            texts.extend(entries[b""].encode() + b"\0")
        for label in sorted(labels - {0}):
            place(base ^ label, {key[1:]: value for key, value in entries.items() if key[:1] == bytes([label])})

    units[0] = 0
    place(0, {key.encode(): value for key, value in replacements.items()})
    table = [units.get(i, 1 << 31) for i in range((max(units) | 255) + 1)]
    return struct.pack(f"<{len(table) + 1}I", 4 * len(table), *table) + texts


def trained(model, trainer, added=(), **parts):
    tokenizer = Tokenizer(model)
    for name, part in parts.items():
        setattr(tokenizer, name, part)
    tokenizer.train_from_iterator(SENTENCES, trainer)
    tokenizer.add_tokens(list(added))
    return json.loads(tokenizer.to_str())


def word_piece(**parts):
    parts = {"normalizer": normalizers.BertNormalizer(), "pre_tokenizer": splitters.BertPreTokenizer()} | parts
    trainer = trainers.WordPieceTrainer(vocab_size=130, special_tokens=BERT_TOKENS, show_progress=False)
    return trained(models.WordPiece(unk_token="[UNK]"), trainer, **parts)


def byte_level(special_tokens, **parts):
    usual = {"pre_tokenizer": splitters.ByteLevel(add_prefix_space=False), "decoder": decoders.ByteLevel()}
    alphabet = splitters.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=310, special_tokens=special_tokens, initial_alphabet=alphabet, show_progress=False
    )
    return trained(models.BPE(), trainer, **usual | parts)


def characters(model_options, trainer_options=None, **parts):
    trainer = trainers.BpeTrainer(
        vocab_size=120, special_tokens=["<unk>", "<s>", "</s>"], show_progress=False, **trainer_options or {}
    )
    return trained(models.BPE(unk_token="<unk>", **model_options), trainer, **parts)


def unigram(**parts):
    trainer = trainers.UnigramTrainer(
        vocab_size=90, special_tokens=ROBERTA_TOKENS, unk_token="<unk>", show_progress=False
    )
    result = trained(models.Unigram(), trainer, **parts)
    result["model"]["vocab"] = [[token, round(score * 64) / 64] for token, score in result["model"]["vocab"]]
    return result


def case(model_type, tokenizer, settings=None, **other_files):
    files = {"tokenizer.json": tokenizer, "tokenizer_config.json": settings}
    files |= {".".join(name.rsplit("_", 1)): content for name, content in other_files.items()}
    return {"model_type": model_type, "files": {name: file for name, file in files.items() if file is not None}}


def word_piece_cases():
    bert = word_piece(added=OWN_TOKENS)
    bert["truncation"] = {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0}
    yield "bert", case("bert", bert, {"clean_up_tokenization_spaces": True, "model_max_length": 512})
    settings = {"do_lower_case": False, "tokenize_chinese_chars": False, "truncation_side": "left"}
    yield "bert_with_other_settings", case("bert", bert, settings)
    words = "".join(f"{token}\r\n" for token in bert["model"]["vocab"])
    yield "word_list", case("distilbert", None, json.dumps({"model_max_length": 10**30}), vocab_txt=words, added_tokens_json={"millpond": 130})
    accents = [normalizers.NFKD(), normalizers.StripAccents(), normalizers.Lowercase(), normalizers.Strip()]
    plain = word_piece(
        normalizer=normalizers.Sequence(accents),
        pre_tokenizer=splitters.Sequence([splitters.Whitespace(), splitters.Digits()]),
        post_processor=processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2)),
    )
    yield "word_piece", case("bert", plain, AS_IT_IS)


def byte_level_cases():
    gpt2 = byte_level(["<|endoftext|>"], post_processor=processors.ByteLevel())
    gpt2["model"]["merges"] = [" ".join(pair) for pair in gpt2["model"]["merges"]]
    yield "gpt2", case("gpt2", gpt2, {"add_bos_token": True, "clean_up_tokenization_spaces": True})
    merges = "#version: 0.2\n" + "".join(f"{merge}\n" for merge in gpt2["model"]["merges"])
    settings = {"add_bos_token": True, "add_prefix_space": True, "extra_special_tokens": {}}
    tokens = {"pad_token": "<new>", "additional_special_tokens": ["<end>"]}
    older = {"vocab_json": gpt2["model"]["vocab"], "merges_txt": merges, "special_tokens_map_json": tokens}
    yield "merge_list", case("gpt2", None, settings, **older)
    yield "roberta", case("roberta", byte_level([*ROBERTA_TOKENS[:4], AddedToken("<mask>", lstrip=True)]))
    listed = {"310": {"content": "<|im_end|>", "special": True}, "311": {"content": "<new>", "rstrip": True}}
    settings = {"tokenizer_class": "LlamaTokenizer", "added_tokens_decoder": listed, "eos_token": "<|im_end|>"}
    yield "qwen2", case("qwen2", gpt2, settings)
    words = [splitters.Split(Regex(LLAMA3_WORDS), "isolated"), splitters.ByteLevel(False, use_regex=False)]
    template = processors.TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", [("<s>", 0)])
    llama3 = byte_level(
        ["<s>", "</s>"],
        pre_tokenizer=splitters.Sequence(words),
        post_processor=processors.Sequence([processors.ByteLevel(), template]),
    )
    llama3["model"]["vocab"]["ĠSTILL"] = 310  # no merge makes it
    llama3["model"]["ignore_merges"] = True
    yield "llama3", case("llama", llama3, AS_IT_IS | {"bos_token": "<s>", "eos_token": "</s>"})


def character_cases():
    spaces = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    llama2 = characters(
        {"fuse_unk": True, "byte_fallback": True},
        normalizer=normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]),
        post_processor=processors.TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", [("<s>", 1)]),
        decoder=decoders.Sequence(spaces),
    )
    llama2["model"]["vocab"] |= {f"<0x{byte:02X}>": 120 + byte for byte in range(0xF0)}
    yield "llama2", case("llama", llama2, {"tokenizer_class": "LlamaTokenizer", "pad_token": "<new>"})
    yield "llama2_as_it_is", case("llama", llama2, {"split_special_tokens": True})
    affixes = {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"}
    cuts = [
        splitters.CharDelimiterSplit(" "),
        splitters.Punctuation("merged_with_previous"),
        splitters.Split(Regex(r"\d*"), "merged_with_next"),
        splitters.Split(Regex(r"[^\t]+"), "removed", invert=True),
    ]
    marked = characters(
        affixes,
        affixes,
        normalizer=normalizers.Sequence([normalizers.Nmt(), normalizers.NFKC()]),
        pre_tokenizer=splitters.Sequence(cuts),
        post_processor=processors.RobertaProcessing(("</s>", 2), ("<s>", 1)),
        decoder=decoders.BPEDecoder(),
        added=OWN_TOKENS,
    )
    yield "affixes", case("bert", marked, AS_IT_IS)


def unigram_cases():
    table = character_map({"ﬁ": "fi", "①": "1", "e\u0301": "é", "ª": "a", "\t": " ", "\r": " ", "\x1c": ""})
    squeeze = normalizers.Replace(Regex(" {2,}"), " ")
    pieces = unigram(
        normalizer=normalizers.Sequence([normalizers.Precompiled(table), squeeze]),
        pre_tokenizer=splitters.Metaspace(),
        decoder=decoders.Metaspace(),
    )
    yield "xlm_roberta", case("xlm-roberta", pieces)
    pieces = json.loads(json.dumps(pieces))
    pieces["model"]["byte_fallback"] = True
    pieces["model"]["vocab"] += [[f"<0x{byte:02X}>", -20.0] for byte in range(0x80, 0xE4)]
    yield "unigram", case("xlm-roberta", pieces, AS_IT_IS)


def all_cases():
    return itertools.chain(word_piece_cases(), byte_level_cases(), character_cases(), unigram_cases())


def write_folder(described, folder):
    for name, content in (described["files"] | {"config.json": {"model_type": described["model_type"]}}).items():
        (folder / name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())


def answers(reference):
    encodings = []
    for request in REQUESTS:
        texts, adds_special = (request["first"], request.get("second")), not request.get("plain")
        limit = {"truncation": True, "max_length": request["most"]} if "most" in request else {}
        encoded = reference(*texts, add_special_tokens=adds_special, return_token_type_ids=True, **limit)
        encodings.append({"ids": encoded.input_ids, "types": "".join(map(str, encoded.token_type_ids))})
    draws = random.Random(1)
    lists = [encodings[1]["ids"], encodings[2]["ids"], encodings[7]["ids"], draws.choices(range(400), k=40)]
    decodings = [
        {"ids": ids, "whole": reference.decode(ids), "plain": reference.decode(ids, skip_special_tokens=True)}
        for ids in lists
    ]
    roles = {role: getattr(reference, role) for role in ("bos_token", "eos_token", "pad_token")}
    special = {role: token and [token, reference.convert_tokens_to_ids(token)] for role, token in roles.items()}
    return {"size": len(reference), "special": special, "encodings": encodings, "decodings": decodings}


def write(path, members):
    path.parent.mkdir(exist_ok=True)
    lines = (f'"{key}":{json.dumps(value, ensure_ascii=False, separators=",:")}' for key, value in members.items())
    path.write_text("{" + ",\n".join(lines) + "}\n")


def main():
    write(HERE / "requests.json", {"requests": REQUESTS})
    for name, described in all_cases():
        with tempfile.TemporaryDirectory() as folder:
            write_folder(described, Path(folder))
            reference = transformers.AutoTokenizer.from_pretrained(folder)
        write(HERE / f"cases/{name}.json", described | answers(reference))
        if name in ("bert", "word_list", "merge_list", "llama3", "llama2_as_it_is", "affixes", "unigram"):
            write(SEEDS / f"{name}.json", described | {"text": "".join(TEXTS[1:4] + TEXTS[7:])})


if __name__ == "__main__":
    main()
