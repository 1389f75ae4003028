"""Writes cases/: tiny random models as transformers and timm save them, with those libraries' answers.

Usage: make_cases.py [CASE...]. Needs torch, transformers 5, timm and Pillow.
A case is a model's folder, NAME/, and NAME.json. Every answer comes from the folder as its library opens it.
"""

import csv
import itertools
import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy
import timm
import tokenizers
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

CASES = Path(__file__).parent / "cases"
RATE, STEPS, SAMPLES, NEW_TOKENS = 0.02, 3, 12, 12
CLASSES = ["barley", "oats", "rye"]
LABELS = [2, 0, 1, 1, 0, 2]
PROMPT = "The old mill"
TEXTS = [
    "The old mill stands by the river.",
    "Rain.",
    "Water turns the wheel, and the wheel turns the stones all night.",
    "A miller <pad> weighs rye",
    "Oats, barley and rye came in carts",
    "The race ran dry",
]


def write_table(name, header, *columns):
    with open(CASES / name, "w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *zip(*columns)])


def write_data():
    random = numpy.random.default_rng(0)
    names = [f"{index}.png" for index in range(len(LABELS))]
    for index, name in enumerate(names):
        pixels = random.integers(0, 256, (9 + index, 14 - index, 3)) * random.uniform(0.3, 1, 3)
        Image.fromarray(pixels.astype("uint8")).save(CASES / name)
    write_table("photos.csv", ["path", "label"], names, LABELS)
    write_table("texts.csv", ["text"], TEXTS)
    write_table("labelled.csv", ["text", "label"], TEXTS, LABELS)
    write_table("pairs.csv", ["sentence1", "sentence2", "label"], TEXTS, TEXTS[::-1], LABELS)
    write_table("scores.csv", ["text", "label"], TEXTS, [label / 2 - 0.25 for label in LABELS])


# Tokenizers


def learn(model, splitter, trainer, specials):
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = splitter
    tokenizer.train_from_iterator(TEXTS * 2, trainer(vocab_size=72, special_tokens=specials, show_progress=False))
    return json.loads(tokenizer.to_str())["model"]


def word_pieces(kind):
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    splitter = tokenizers.pre_tokenizers.BertPreTokenizer()
    learned = learn(tokenizers.models.WordPiece(), splitter, tokenizers.trainers.WordPieceTrainer, specials)
    return kind(vocab=learned["vocab"], do_lower_case=False)


def byte_pairs(kind, *specials):
    splitter = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    learned = learn(tokenizers.models.BPE(), splitter, tokenizers.trainers.BpeTrainer, list(specials))
    return kind(vocab=learned["vocab"], merges=[tuple(merge) for merge in learned["merges"]])


def unigrams():
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    splitter = tokenizers.pre_tokenizers.Metaspace()
    learned = learn(tokenizers.models.Unigram(), splitter, tokenizers.trainers.UnigramTrainer, specials)
    return transformers.XLMRobertaTokenizer(vocab=[(piece, round(score, 3)) for piece, score in learned["vocab"]])


def causal_tokenizer(kind=transformers.GPT2Tokenizer):
    return byte_pairs(kind, "<|endoftext|>")


# Folders


def randomize(model):
    """The libraries start weights so near 0 and 1 that a wrong detail would not show."""
    for name, values in model.state_dict().items():
        if not values.is_floating_point():
            continue
        if values.ndim > 1:
            values.normal_(0, 1.2 * values[0].numel() ** -0.5)
        elif name.endswith(("weight", "running_var")):
            values.uniform_(0.6, 1.4)
        else:
            values.normal_(0, 0.2)
    return model


def edit_json(path, change, **style):
    path.write_text(json.dumps(change(json.loads(path.read_text())), ensure_ascii=False, **style) + "\n")


def rename_tensors(folder, rename, **more):
    tensors = {rename(name): values for name, values in load_file(folder / "model.safetensors").items()}
    save_file(tensors | more, folder / "model.safetensors", {"format": "pt"})


def save(folder, kind, processor, dtype=torch.float32, shard="1GB", **settings):
    if "Classification" in kind.__name__ and "num_labels" not in settings:
        settings["id2label"] = dict(enumerate(CLASSES))
    if isinstance(processor, transformers.PreTrainedTokenizerBase):
        settings["vocab_size"] = len(processor)
    defaults = kind.config_class().to_dict()
    settings |= {key: 0.0 for key, value in defaults.items() if "drop" in key and isinstance(value, float)}
    randomize(kind(kind.config_class(**settings))).to(dtype).save_pretrained(folder, max_shard_size=shard)
    processor.save_pretrained(folder)
    if (folder / "tokenizer.json").exists():
        edit_json(folder / "tokenizer.json", dict, separators=(",", ":"))


def save_timm(folder, architecture, side, dtype=torch.float32, **arguments):
    model = randomize(timm.create_model(architecture, num_classes=len(CLASSES), **arguments)).to(dtype)
    model.pretrained_cfg |= {"input_size": (3, side, side), "test_input_size": None}
    model.pretrained_cfg = {key: value for key, value in model.pretrained_cfg.items() if value is not None}
    timm.models._hub.save_for_hf(model, folder, {"label_names": CLASSES}, arguments, safe_serialization=True)


ENCODER = dict(hidden_size=8, num_hidden_layers=2, num_attention_heads=2, intermediate_size=12)
BERT = ENCODER | dict(max_position_embeddings=64)
GPT2 = dict(n_embd=8, n_layer=2, n_head=2, n_positions=64, bos_token_id=0, eos_token_id=0)
LLAMA = BERT | dict(hidden_size=16, num_attention_heads=4, num_key_value_heads=2, bos_token_id=0, eos_token_id=0)


def save_resnet(folder, **settings):
    processor = transformers.ConvNextImageProcessorPil(size={"shortest_edge": 36}, crop_pct=0.875)
    save(folder, transformers.ResNetForImageClassification, processor, embedding_size=4, **settings)


def resnet_basic(folder):
    save_resnet(folder, layer_type="basic", hidden_sizes=[4, 6], depths=[1, 2])


def resnet_bottleneck(folder):
    save_resnet(folder, hidden_sizes=[8, 12], depths=[1, 2])


def resnet_strides(folder):
    save_resnet(folder, hidden_sizes=[8, 12], depths=[1, 1], downsample_in_first_stage=True, downsample_in_bottleneck=True)


def timm_resnet(folder):
    save_timm(folder, "resnet18", 36, torch.float16, channels=[3, 4, 4, 5])


def timm_resnet_deep_stem(folder):
    """The side makes its pooled shortcuts meet odd sizes."""
    save_timm(folder, "resnet14t", 36, channels=[2, 3, 3, 4], stem_width=4)


def vit(folder):
    processor = transformers.ViTImageProcessorPil(size={"height": 12, "width": 12})
    save(folder, transformers.ViTForImageClassification, processor, image_size=12, patch_size=4, **ENCODER)


def timm_vit(folder):
    save_timm(folder, "vit_tiny_patch16_224", 12, img_size=12, patch_size=4, embed_dim=8, depth=2, num_heads=2)


def bert_pairs(folder):
    save(folder, transformers.BertForSequenceClassification, word_pieces(transformers.BertTokenizer), **BERT)


def bert_pretraining(folder):
    """As the first BERTs are: with a pooler, the heads of pretraining, and TensorFlow's names."""
    save(folder, transformers.BertForPreTraining, word_pieces(transformers.BertTokenizer), **BERT)
    rename_tensors(folder, lambda name: name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"))


def sentences(folder):
    save(folder, transformers.BertModel, word_pieces(transformers.BertTokenizer), **BERT)
    modules = [("Transformer", ""), ("Pooling", "1_Pooling"), ("Normalize", "2_Normalize")]
    modules = [{"path": path, "type": f"sentence_transformers.models.{kind}"} for kind, path in modules]
    (folder / "modules.json").write_text(json.dumps([{"idx": i, "name": str(i)} | m for i, m in enumerate(modules)]))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"word_embedding_dimension": 8, "pooling_mode_mean_tokens": true}')


def distilbert(folder):
    sizes = dict(dim=8, n_layers=2, n_heads=2, hidden_dim=12, max_position_embeddings=64)
    save(folder, transformers.DistilBertForSequenceClassification, word_pieces(transformers.DistilBertTokenizer), **sizes)


def roberta(folder):
    tokenizer = byte_pairs(transformers.RobertaTokenizer, "<s>", "<pad>", "</s>", "<unk>", "<mask>")
    save(folder, transformers.RobertaForSequenceClassification, tokenizer, type_vocab_size=1, **BERT)


def xlm_roberta_scores(folder):
    save(folder, transformers.XLMRobertaForSequenceClassification, unigrams(), num_labels=1, layer_norm_eps=0.01, **BERT)


def gpt2(folder):
    save(folder, transformers.GPT2LMHeadModel, causal_tokenizer(), **GPT2)


def gpt2_unprefixed(folder):
    """As the first GPT-2s are, with a mask among the tensors; and with the other scalings."""
    scaling = dict(scale_attn_weights=False, scale_attn_by_inverse_layer_idx=True)
    save(folder, transformers.GPT2LMHeadModel, causal_tokenizer(), n_inner=12, **scaling, **GPT2)
    rename_tensors(folder, lambda name: name.removeprefix("transformer."), **{"h.0.attn.bias": torch.ones(1, 1, 4, 4)})


def gpt2_classifier(folder):
    """Some texts end with its padding token, which transformers then passes over."""
    tokenizer = causal_tokenizer()
    tokenizer.pad_token = "."
    save(folder, transformers.GPT2ForSequenceClassification, tokenizer, pad_token_id=tokenizer.pad_token_id, **GPT2)


def llama(folder):
    """Its padding token is a word of the texts, as a chat model's end token often is."""
    tokenizer = causal_tokenizer()
    rope = dict(rope_type="llama3", rope_theta=100.0, factor=4.0, low_freq_factor=1.0, high_freq_factor=4.0)
    settings = dict(rope_parameters=rope | {"original_max_position_embeddings": 32}, pad_token_id=tokenizer.vocab["Ġthe"])
    save(folder, transformers.LlamaForCausalLM, tokenizer, torch.bfloat16, tie_word_embeddings=True, head_dim=8, **settings, **LLAMA)


def llama_sharded(folder):
    """Untied, with biases, and with transformers 4's keys for its positions."""
    save(folder, transformers.LlamaForCausalLM, causal_tokenizer(), shard="10KB", attention_bias=True, mlp_bias=True, **LLAMA)
    old = {"rope_theta": 50.0, "rope_scaling": {"type": "linear", "factor": 2.0}}
    edit_json(folder / "config.json", lambda keys: {k: v for k, v in keys.items() if k != "rope_parameters"} | old, indent=2)


def qwen2(folder):
    tokenizer = causal_tokenizer(transformers.Qwen2Tokenizer)
    save(folder, transformers.Qwen2ForCausalLM, tokenizer, torch.float16, rms_norm_eps=0.01, **LLAMA)


def llama_chat(folder):
    tokenizer = causal_tokenizer()
    tokenizer.add_special_tokens({"additional_special_tokens": ["<|im_start|>", "<|im_end|>"]})
    tokenizer.chat_template = (
        "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    )
    save(folder, transformers.LlamaForCausalLM, tokenizer, **LLAMA | dict(max_position_embeddings=256))


# Answers


def short(values):
    return [float(f"{value:.6g}") for value in values.flatten().tolist()]


class Peer:
    """A folder as its library opens it, with one batch of all the examples in a table."""

    def __init__(self, folder, table):
        with open(CASES / table, newline="") as file:
            rows = list(csv.DictReader(file))
        self.labels = torch.tensor([json.loads(row.pop("label", "0")) for row in rows])
        self.config = json.loads((folder / "config.json").read_text())
        self.is_timm = "pretrained_cfg" in self.config
        self.is_causal = self.config.get("architectures", [""])[0].endswith(("CausalLM", "LMHeadModel"))
        if table == "photos.csv":
            self.open_images(folder, [Image.open(CASES / row["path"]) for row in rows])
        else:
            self.open_texts(folder, [list(column) for column in zip(*(row.values() for row in rows))])
        self.model.eval()

    def open_images(self, folder, images):
        if self.is_timm:
            self.model = timm.create_model(f"local-dir:{folder}", pretrained=True)
            transform = timm.data.create_transform(**timm.data.resolve_model_data_config(self.model))
            self.batch = torch.stack([transform(image) for image in images])
        else:
            self.model = transformers.AutoModelForImageClassification.from_pretrained(folder, dtype=torch.float32)
            self.batch = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")(images, return_tensors="pt")

    def open_texts(self, folder, columns):
        self.is_encoder = not self.is_causal and "Classification" not in self.config["architectures"][0]
        kind = transformers.AutoModelForCausalLM if self.is_causal else transformers.AutoModelForSequenceClassification
        self.model = (transformers.AutoModel if self.is_encoder else kind).from_pretrained(folder, dtype=torch.float32)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, padding_side="right")
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.batch = self.tokenizer(*columns, padding=True, return_tensors="pt")
        if self.is_causal:
            self.labels = self.batch.input_ids.masked_fill(self.batch.attention_mask == 0, -100)

    def outputs(self):
        return self.model(self.batch) if self.is_timm else self.model(**self.batch).logits

    def loss(self):
        if self.is_timm:
            return torch.nn.functional.cross_entropy(self.outputs(), self.labels)
        return self.model(**self.batch, labels=self.labels).loss

    def poolings(self):
        """sentence-transformers' formulas."""
        steps, mask = self.model(**self.batch).last_hidden_state, self.batch.attention_mask[..., None]
        total, count = (steps * mask).sum(1), mask.sum(1)
        return {
            "cls_token": steps[:, 0],
            "max_tokens": steps.masked_fill(mask == 0, -1e9).amax(1),
            "mean_tokens": total / count,
            "mean_sqrt_len_tokens": total / count.sqrt(),
            "lasttoken": steps[range(len(steps)), count[:, 0] - 1],
        }

    def saved_tensors(self):
        if self.is_timm:
            return {name: values.clone() for name, values in self.model.state_dict().items()}
        with tempfile.TemporaryDirectory() as folder:
            self.model.save_pretrained(folder)
            return {name: values.clone() for name, values in load_file(f"{folder}/model.safetensors").items()}


def continuation(peer):
    start = peer.tokenizer(PROMPT, return_tensors="pt")
    tokens = peer.model.generate(**start, max_new_tokens=NEW_TOKENS, do_sample=False)[0, start.input_ids.shape[1] :]
    return {
        "prompt": PROMPT,
        "prompt_tokens": start.input_ids[0].tolist(),
        "next_logits": short(peer.model(**start).logits[0, -1]),
        "tokens": tokens.tolist(),
        "text": peer.tokenizer.decode(tokens, skip_special_tokens=True),
    }


def training(peer):
    """For each saved tensor: its shape, how far it moved, and the change of every `stride`th value."""
    before, optimizer = peer.saved_tensors(), torch.optim.SGD(peer.model.train().parameters(), RATE)
    for _ in range(STEPS):
        optimizer.zero_grad()
        peer.loss().backward()
        optimizer.step()
    tensors = {}
    for name, values in peer.saved_tensors().items():
        change, stride = (values - before[name]).flatten(), values.numel() // SAMPLES | 1
        tensors[name] = {"shape": list(values.shape)}
        if values.is_floating_point():
            tensors[name] |= {"distance": short(change.norm())[0], "stride": stride, "changes": short(change[::stride])}
    return {"rate": RATE, "steps": STEPS, "tensors": tensors}


def answers(folder, table):
    peer = Peer(folder, table)
    if table == "texts.csv" and peer.is_encoder:
        poolings = peer.poolings()
        mean = poolings["mean_tokens"]
        if not (folder / "modules.json").exists():
            return {"outputs": short(mean)}
        return {"outputs": short(torch.nn.functional.normalize(mean)), "poolings": {k: short(v) for k, v in poolings.items()}}
    found = continuation(peer) if peer.is_causal else {"outputs": short(peer.outputs())}
    return found | {"loss": peer.loss().item()} | training(peer)


def survives_rounding(folder, found):
    """Where a ReLU's input is all but 0, or a pool's two largest all but equal, rounding would choose the gradient."""
    peer = Peer(folder, found["data"])
    for weight in peer.model.parameters():
        weight.data *= 1 + 1e-6 * torch.randn_like(weight)
    pairs = zip(found["tensors"].values(), training(peer)["tensors"].values())
    return all(numpy.allclose(a.get("changes", 0), b.get("changes", 0), 1e-4, 5e-7) for a, b in pairs)


TABLES = {
    "photos.csv": [resnet_basic, resnet_bottleneck, resnet_strides, timm_resnet, timm_resnet_deep_stem, vit, timm_vit],
    "pairs.csv": [bert_pairs],
    "labelled.csv": [distilbert, roberta, gpt2_classifier],
    "scores.csv": [xlm_roberta_scores],
    "texts.csv": [bert_pretraining, sentences, gpt2, gpt2_unprefixed, llama, llama_chat, llama_sharded, qwen2],
}


def main(chosen):
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    CASES.mkdir(exist_ok=True)
    write_data()
    for table, makers in TABLES.items():
        for make in (make for make in makers if make.__name__ in chosen or not chosen):
            folder = CASES / make.__name__
            for seed in itertools.count(1):
                shutil.rmtree(folder, ignore_errors=True)
                torch.manual_seed(seed)
                make(folder)
                found = {"data": table} | answers(folder, table)
                if "resnet" not in folder.name or all(survives_rounding(folder, found) for _ in range(12)):
                    break
            folder.with_suffix(".json").write_text(json.dumps(found, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
