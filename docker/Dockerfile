# Two images for ordinary machines. From the top of the checkout:
#   docker build -f docker/Dockerfile --target cpu -t edgefsl:cpu .
#   docker build -f docker/Dockerfile --target server -t edgefsl:server .
FROM python:3.12-slim-bookworm AS base
RUN install -d -m 1777 /cache /data
# The user ID has no account, so that --user can be anyone's. Libraries that look one up read these instead.
ENV EDGEFSL_CACHE=/cache HF_HOME=/cache/huggingface HOME=/tmp USER=edgefsl
COPY . /src
VOLUME /cache
WORKDIR /data
ENTRYPOINT ["edgefsl"]
CMD ["doctor"]

# Export and training. PyTorch's wheels bring their own CUDA, so training needs only `--gpus all`.
FROM base AS server
RUN pip install --no-cache-dir '/src[cpu,export]'
USER 1000:1000

# The runtime, with no torch.
FROM base AS cpu
RUN pip install --no-cache-dir '/src[cpu,plot,camera,serve]'
USER 1000:1000
