"""Untrained miniatures of Stable Diffusion, of the real classes and saved as the real ones are."""

import json

import diffusers
import torch
import transformers


def save_pipeline(folder, prediction="epsilon", xl=False, sample_size=8):
    torch.manual_seed(0)
    folder.mkdir()
    small = {"block_out_channels": (8, 8), "layers_per_block": 1, "norm_num_groups": 4}
    sizes = {
        "addition_embed_type": "text_time",
        "addition_time_embed_dim": 4,
        "projection_class_embeddings_input_dim": 6 * 4 + 8,
    }
    parts = {
        "unet": diffusers.UNet2DConditionModel(
            sample_size=sample_size,
            down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
            up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
            cross_attention_dim=16 if xl else 8,
            attention_head_dim=2,
            **small,
            **(sizes if xl else {}),
        ),
        "vae": diffusers.AutoencoderKL(
            down_block_types=("DownEncoderBlock2D",) * 2,
            up_block_types=("UpDecoderBlock2D",) * 2,
            **small,
        ),
        "scheduler": diffusers.DDIMScheduler(
            prediction_type=prediction, steps_offset=1, clip_sample=False
        ),
    }
    (folder / "vocab.json").write_text(json.dumps({"<|startoftext|>": 0, "<|endoftext|>": 1}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    tokenizer = transformers.CLIPTokenizer.from_pretrained(folder, model_max_length=8)
    text = transformers.CLIPTextConfig(
        vocab_size=4,
        hidden_size=8,
        intermediate_size=8,
        projection_dim=8,
        num_hidden_layers=2,
        num_attention_heads=2,
        bos_token_id=0,
        eos_token_id=1,
    )
    parts |= {"tokenizer": tokenizer, "text_encoder": transformers.CLIPTextModel(text)}
    if xl:
        second = transformers.CLIPTextModelWithProjection(text)
        pipeline = diffusers.StableDiffusionXLPipeline(
            **parts, tokenizer_2=tokenizer, text_encoder_2=second
        )
    else:
        pipeline = diffusers.StableDiffusionPipeline(
            **parts, safety_checker=None, feature_extractor=None, requires_safety_checker=False
        )
    pipeline.save_pretrained(folder)
    return pipeline
