# The Debian package and the tarball of the binary. Those of both architectures share one folder.

STRIP ?= $(TRIPLE)-strip
MAINTAINER ?= The hostprof authors
TOP_BUILD := $(if $(filter $(HOST_ARCH),$(ARCH)),$(BUILD),$(BUILD:%/$(ARCH)=%))
PACKAGES ?= $(TOP_BUILD)/packages

DEB_ARCH := $(ARCH:x86_64=amd64)
DEB := hostprof_$(VERSION)_$(DEB_ARCH)
TARBALL := $(RELEASE)-linux-$(ARCH)
DEB_STAGE = $(PACKAGES)/.$(DEB)
TARBALL_STAGE = $(PACKAGES)/.$(TARBALL)

# The same commit gives the same bytes.
deb tarball: export SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)

# $(call stage,DESTDIR,PREFIX,SETTINGS). The symbols stay, so that hostprof can name itself.
define stage
	@$(call need,scdoc,command -v $(SCDOC))
	rm -rf $1
	+$(MAKE) -o $(BUILD)/hostprof install BUILD=$(TOP_BUILD) DESTDIR=$1 PREFIX=$2 $3
	$(STRIP) --strip-debug $1$2/bin/hostprof
	install -d $1$2/share/doc/hostprof
	cat LICENSE deploy/NOTICE >$1$2/share/doc/hostprof/copyright
	gzip -cn9 CHANGELOG.md >$1$2/share/doc/hostprof/changelog.gz
	gzip -n9 $1$2/share/man/man1/hostprof.1
endef

deb: $(BUILD)/hostprof
	@$(call need,dpkg-deb,command -v dpkg-deb,apt-get install dpkg)
	$(call stage,$(DEB_STAGE),/usr,ZSH_COMPLETIONS=share/zsh/vendor-completions)
	install -D -m 755 -t $(DEB_STAGE)/DEBIAN $(addprefix deploy/debian/,postinst prerm postrm)
	{ cat deploy/debian/control; printf '%s: %s\n' Version $(VERSION) Architecture $(DEB_ARCH) \
		Maintainer "$(MAINTAINER)" Installed-Size \
		"$$(find $(DEB_STAGE)/usr -type f -exec cat {} + | wc -c | awk '{ print int($$1 / 1024) }')"; \
	} >$(DEB_STAGE)/DEBIAN/control
	cd $(DEB_STAGE) && find usr -type f | LC_ALL=C sort | xargs md5sum >DEBIAN/md5sums
	chmod -R u=rwX,go=rX,a-s $(DEB_STAGE)
	dpkg-deb --root-owner-group -Zxz --build $(DEB_STAGE) $(PACKAGES)/$(DEB).deb
	rm -r $(DEB_STAGE)

tarball: $(BUILD)/hostprof
	$(call stage,$(TARBALL_STAGE),/$(TARBALL))
	tar -C $(TARBALL_STAGE) --sort=name --owner=0 --group=0 --numeric-owner \
		--mode=u=rwX,go=rX,a-s --mtime=@$$SOURCE_DATE_EPOCH --use-compress-program='gzip -n9' \
		-cf $(PACKAGES)/$(TARBALL).tar.gz $(TARBALL)
	rm -r $(TARBALL_STAGE)

packages:
	$(MAKE) deb tarball ARCH=x86_64 BUILD=$(TOP_BUILD)
	$(MAKE) deb tarball ARCH=arm64 BUILD=$(TOP_BUILD)
	cd $(PACKAGES) && sha256sum hostprof_$(VERSION)_*.deb $(RELEASE)-linux-*.tar.gz >SHA256SUMS

.PHONY: deb tarball packages
