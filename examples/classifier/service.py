"""An image classifier as an HTTP service: POST an image, and get its three likeliest classes.

It knows nothing of vecbed. The model is timm's ResNet-18, trained on ImageNet (Apache-2.0), and
the first start downloads its 47 MB. Like a small accelerator, it runs one image at a time.
"""

import io
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import timm
import torch
from PIL import Image

torch.set_num_threads(1)  # which leaves a small machine's other cores to the testbed
model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
classes = timm.data.ImageNetInfo()
accelerator = ThreadPoolExecutor(1)


@torch.inference_mode()
def classify(image_bytes):
    image = Image.open(io.BytesIO(image_bytes)).convert("RGB")
    scores, indices = model(prepare(image)[None]).softmax(1)[0].topk(3)
    return [
        {"class": classes.index_to_description(index), "score": round(score, 3)}
        for index, score in zip(indices.tolist(), scores.tolist(), strict=True)
    ]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # or each answer would wait 40 ms for an acknowledgement

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        try:
            status, answer = 200, accelerator.submit(classify, body).result()
        except OSError:
            status, answer = 400, {"error": "the body is not an image"}
        text = f"{json.dumps(answer)}\n".encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *details):
        pass


if __name__ == "__main__":
    Image.new("RGB", (640, 360)).save(blank := io.BytesIO(), "JPEG")
    accelerator.submit(classify, blank.getvalue()).result()  # the first call is slow
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8080), Handler)
    print(f"http://127.0.0.1:{server.server_port}/classify", flush=True)
    server.serve_forever()
