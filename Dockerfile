ARG BASE=docker.io/library/python:3.14-slim-trixie

FROM ${BASE} AS build
WORKDIR /src
RUN python3 -m venv /opt/limbal
COPY requirements.txt .
RUN /opt/limbal/bin/pip install --no-cache-dir --only-binary :all: -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY models models
COPY app app
RUN /opt/limbal/bin/pip install --no-cache-dir --no-deps . && /opt/limbal/bin/pip check

FROM ${BASE}
COPY --from=build /opt/limbal /opt/limbal
# The container's own interface; what is published is decided outside it.
ENV PATH=/opt/limbal/bin:$PATH LIMBAL_HOST=0.0.0.0 LIMBAL_PORT=8000 PYTHONDONTWRITEBYTECODE=1
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=3s --start-period=15s \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['LIMBAL_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["limbal"]
CMD ["serve"]
