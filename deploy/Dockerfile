# From the repository's root: docker build --file deploy/Dockerfile --tag twmonitor .
FROM python:3.11-slim AS build
WORKDIR /source
COPY requirements.txt .
RUN python -m venv /opt/twmonitor && /opt/twmonitor/bin/pip install --no-cache-dir --no-deps --requirement requirements.txt
COPY . .
# Only the development file pins what the azure extra needs.
RUN /opt/twmonitor/bin/pip install --no-cache-dir --constraint requirements-dev.txt ".[azure]"

FROM python:3.11-slim
RUN useradd --uid 1000 --create-home --home-dir /var/lib/twmonitor twmonitor
COPY --from=build /opt/twmonitor /opt/twmonitor
ENV PATH=/opt/twmonitor/bin:$PATH TWMONITOR_HOME=/var/lib/twmonitor
USER twmonitor
WORKDIR /var/lib/twmonitor
# The embedded database and the secret key.
VOLUME /var/lib/twmonitor
EXPOSE 8000
ENTRYPOINT ["twmonitor"]
CMD ["up", "--host", "0.0.0.0"]
