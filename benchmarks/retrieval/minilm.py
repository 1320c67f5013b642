"""Serves all-MiniLM-L6-v2 as an /embeddings endpoint on loopback: `python minilm.py PORT`.

It needs an environment of its own, with onnxruntime, tokenizers<1, huggingface_hub and numpy.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import import_module

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"


def serve(port: int) -> None:
    numpy, download = import_module("numpy"), import_module("huggingface_hub").hf_hub_download
    model = import_module("onnxruntime").InferenceSession(download(_REPOSITORY, "onnx/model.onnx"))
    tokenizer = import_module("tokenizers").Tokenizer.from_file(download(_REPOSITORY, "tokenizer.json"))
    tokenizer.enable_truncation(256)
    tokenizer.enable_padding()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
            encoded = tokenizer.encode_batch(texts)
            ids, mask = (
                numpy.array([e.ids for e in encoded]),
                numpy.array([e.attention_mask for e in encoded]),
            )
            states = model.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
            means = (states * mask[..., None]).sum(1) / mask.sum(1, keepdims=True)
            data = [{"index": n, "embedding": vector} for n, vector in enumerate(means.tolist())]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"data": data, "usage": {"prompt_tokens": int(mask.sum())}}).encode())

    HTTPServer(("127.0.0.1", port), Handler).serve_forever()


if __name__ == "__main__":
    serve(int(sys.argv[1]))
