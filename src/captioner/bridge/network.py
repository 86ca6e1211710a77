"""The trained part of the default captioner: it turns a picture's features into a short prompt."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from captioner.bridge.language_model import language_model_folder, new_adapters, read_config
from captioner.config import BridgeConfig, Channels
from captioner.decoders.attention import SaliencyGuidedAttention
from captioner.decoders.base import DecoderInput
from captioner.standardise import Standardise

EMBEDDING_SCALE = 0.1  # about the deviation of the language model's own token embeddings
TAG_OVERLAP_PENALTY = 0.25  # the share of each chosen tag that is taken from the picture before the next is chosen


class Bridge(nn.Module):
    """Gives a picture's tags and image tokens, and holds the language model's adapters."""

    label_vectors: Tensor  # [V, C]: the tags' text embeddings
    token_ids: Tensor  # the language model's tokens that captions and tags may use

    def __init__(self, config: BridgeConfig, channels: Channels, labels: int) -> None:
        super().__init__()
        self.config, width = config, config.width
        language_model = read_config(language_model_folder(config.language_model))
        token_width = language_model["hidden_size"]
        self.register_buffer("label_vectors", torch.zeros(labels, channels.summary))
        self.register_buffer("token_ids", torch.zeros(0, dtype=torch.long))
        self.standardise_summary = Standardise(channels.summary)
        self.standardise_regions = Standardise(channels.summary)
        self.dropout = nn.Dropout(config.dropout)
        self.from_summary = nn.Linear(channels.summary, width)
        self.queries = nn.Parameter(torch.randn(config.image_tokens, width) * 0.5)
        self.attention = SaliencyGuidedAttention(channels.summary, width, config.attention_width)
        self.from_context = nn.Linear(channels.summary, width, bias=False)
        self.to_tokens = nn.ModuleList(nn.Linear(width, token_width) for _ in range(config.image_tokens))
        self.from_tag_score = nn.Linear(2, token_width, bias=False)
        nn.init.zeros_(self.from_tag_score.weight)
        self.adapters = new_adapters(language_model, config.adapter_rank)

    def image_tokens(self, inputs: DecoderInput) -> tuple[Tensor, Tensor]:
        """Return the image tokens [B, K, E], and each one's attention over the regions [B, K, L]."""
        regions = self.standardise_regions(inputs.regions)
        queries = self.from_summary(self.dropout(self.standardise_summary(inputs.summary)))[:, None] + self.queries
        attention = self.attention(self.attention.from_regions(regions), queries, inputs.saliency)  # Paper A, Eq. 3–6
        hidden = F.gelu(queries + self.from_context(self.dropout(attention @ regions)))  # Eq. 1
        tokens = [layer(part) for layer, part in zip(self.to_tokens, hidden.unbind(1), strict=True)]
        return EMBEDDING_SCALE * torch.stack(tokens, dim=1), attention

    def tags(self, summary: Tensor) -> tuple[Tensor, Tensor]:
        """Choose labels one by one, each the best match with what earlier ones leave unexplained.

        Returns their indexes and their cosines with the picture, both [B, tag_tokens].
        """
        labels = F.normalize(self.label_vectors - self.label_vectors.mean(dim=0), dim=1)
        cosines = summary @ labels.T
        remaining, chosen = cosines, []
        for _ in range(self.config.tag_tokens):
            best, label = remaining.max(dim=1, keepdim=True)
            remaining = remaining - TAG_OVERLAP_PENALTY * best * (labels[label[:, 0]] @ labels.T)
            remaining = remaining.scatter(1, label, -1.0)
            chosen.append(label)
        tags = torch.cat(chosen, dim=1)
        return tags, cosines.gather(1, tags)
