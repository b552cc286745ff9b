# The container image. Its context is a folder that holds just what goes into it.

IMAGE ?= localhost/hostprof:$(VERSION)
ENGINE ?= $(if $(shell command -v podman),podman,docker)
CA_BUNDLE ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt \
	/etc/pki/tls/certs/ca-bundle.crt))
IMAGE_CONTEXT ?= $(BUILD)/image

image: $(BUILD)/hostprof
	@command -v $(firstword $(ENGINE)) >/dev/null || \
		{ echo "make: an image needs podman or docker; install one, or set ENGINE" >&2; exit 1; }
	@test -s "$(CA_BUNDLE)" || \
		{ echo "make: no CA bundle; install ca-certificates, or set CA_BUNDLE" >&2; exit 1; }
	install -D -m 755 $< $(IMAGE_CONTEXT)/hostprof
	install -m 644 $(CA_BUNDLE) $(IMAGE_CONTEXT)/ca-certificates.crt
	install -m 644 LICENSE deploy/NOTICE deploy/Containerfile $(IMAGE_CONTEXT)
	$(ENGINE) build --platform linux/$(ARCH:x86_64=amd64) --build-arg VERSION=$(VERSION) \
		--tag $(IMAGE) --file $(IMAGE_CONTEXT)/Containerfile $(IMAGE_CONTEXT)

.PHONY: image
