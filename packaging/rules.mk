# Installing, the Debian and RPM packages, the tarball and the container image.
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
DOCDIR ?= $(DATADIR)/doc/memherd
MANDIR ?= $(DATADIR)/man
UNITDIR ?= $(PREFIX)/lib/systemd/system
COMPLETIONDIR ?= $(DATADIR)/bash-completion/completions
# libvirt looks for it in /usr/bin and nowhere else.
NUMAD ?= /usr/bin/numad

PROGRAM := $(BUILD)/memherd
MANUALS := $(BUILD)/memherd.8 $(BUILD)/memherd.conf.5
UNITS := memherd.service memherd-restore.service memherd-standby.service
RELEASE := memherd-$(VERSION)
RELEASE_FILES := Makefile LICENSE README.md $(sort $(shell find conf docs include packaging src -type f))

.PHONY: man install install-numad uninstall dist deb rpm tarball bundled-rpm image

man: $(MANUALS)

$(MANUALS): $(BUILD)/%: docs/man/%.scd
	@mkdir -p $(@D)
	@command -v scdoc >/dev/null || { echo "The manual pages need scdoc; ./bootstrap build installs it." >&2; exit 1; }
	scdoc <$< >$@

# An existing configuration is never overwritten.
install: $(PROGRAM) $(MANUALS)
	install -D -m 755 $< "$(DESTDIR)$(BINDIR)/memherd"
	install -d "$(DESTDIR)$(SYSCONFDIR)/memherd/conf.d" "$(DESTDIR)$(UNITDIR)"
	test -e "$(DESTDIR)$(SYSCONFDIR)/memherd/memherd.conf" || \
		install -m 644 conf/memherd.conf "$(DESTDIR)$(SYSCONFDIR)/memherd/"
	for unit in $(UNITS); do \
		sed 's|@BINDIR@|$(BINDIR)|' packaging/$$unit.in | install -m 644 /dev/stdin "$(DESTDIR)$(UNITDIR)/$$unit" || exit; \
	done
	install -D -m 644 packaging/completion.bash "$(DESTDIR)$(COMPLETIONDIR)/memherd"
	install -D -m 644 -t "$(DESTDIR)$(MANDIR)/man8" $(BUILD)/memherd.8
	install -D -m 644 -t "$(DESTDIR)$(MANDIR)/man5" $(BUILD)/memherd.conf.5
	install -D -m 644 -t "$(DESTDIR)$(DOCDIR)" README.md LICENSE
	install -D -m 644 -t "$(DESTDIR)$(DOCDIR)/docs" $(wildcard docs/*.*)
	install -D -m 644 -t "$(DESTDIR)$(DOCDIR)/conf/examples" conf/examples/*
	install -D -m 644 -t "$(DESTDIR)$(DOCDIR)/conf/monitoring" conf/monitoring/*

IS_OUR_NUMAD = test "$$(readlink "$(DESTDIR)$(NUMAD)")" = "$(BINDIR)/memherd"

install-numad: install
	@$(IS_OUR_NUMAD) || ! test -e "$(DESTDIR)$(NUMAD)" -o -L "$(DESTDIR)$(NUMAD)" || \
		{ echo "$(DESTDIR)$(NUMAD) is another program. Remove the numad package first." >&2; exit 1; }
	install -d "$(DESTDIR)$(dir $(NUMAD))"
	ln -sf "$(BINDIR)/memherd" "$(DESTDIR)$(NUMAD)"

uninstall:
	! $(IS_OUR_NUMAD) || rm "$(DESTDIR)$(NUMAD)"
	rm -f "$(DESTDIR)$(BINDIR)/memherd" $(UNITS:%="$(DESTDIR)$(UNITDIR)/%") "$(DESTDIR)$(COMPLETIONDIR)/memherd" \
		"$(DESTDIR)$(MANDIR)/man8/memherd.8" "$(DESTDIR)$(MANDIR)/man5/memherd.conf.5"
	rm -rf "$(DESTDIR)$(DOCDIR)"

dist: $(BUILD)/$(RELEASE).tar.gz

$(BUILD)/$(RELEASE).tar.gz: $(RELEASE_FILES)
	@mkdir -p $(@D)
	@tar -czf $@ --owner=0 --group=0 --transform 's|^|$(RELEASE)/|' $^

# Each package is built from the archive, by a make that knows nothing of this one's settings.
AFRESH := env -u MAKEFLAGS -u MAKELEVEL -u MFLAGS -u BUILD -u CFLAGS -u PREFIX -u DESTDIR

deb: $(BUILD)/deb/done

$(BUILD)/deb/done: $(BUILD)/$(RELEASE).tar.gz
	@command -v dh >/dev/null || { echo "This needs debhelper; ./bootstrap deb installs it." >&2; exit 1; }
	@rm -rf $(@D) && mkdir -p $(@D) && tar -C $(@D) -xf $<
	@cd $(@D)/$(RELEASE) && cp -R packaging/debian . && \
		sed -e 's/@VERSION@/$(VERSION)/' -e "s/@DATE@/$$(date -R)/" debian/changelog.in >debian/changelog && \
		$(AFRESH) dpkg-buildpackage --build=binary --no-sign >../log 2>&1 || { cat ../log; exit 1; }
	@touch $@ && ls $(@D)/memherd_*.deb $(@D)/memherd-numad_*.deb

BUNDLE := $(RELEASE)-linux-$(shell uname -m)

tarball: $(BUILD)/$(BUNDLE).tar.gz
	@echo $<

# Unlike a RUNPATH, an RPATH also holds for what the libraries themselves need.
$(BUILD)/bundled/memherd: $(MAIN) $(BUILD)/libmemherd.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -s -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib/memherd' -o $@ $^ $(MH_LIBS)

$(BUILD)/$(BUNDLE).tar.gz: STAGE = $(abspath $(BUILD))/bundled/stage
$(BUILD)/$(BUNDLE).tar.gz: $(BUILD)/bundled/memherd $(MANUALS) $(RELEASE_FILES)
	@rm -rf $(STAGE)
	@$(AFRESH) $(MAKE) -s -o $< install BUILD=$(BUILD) PROGRAM=$< DESTDIR=$(STAGE) SYSCONFDIR=/usr/local/etc
	@packaging/bundle-libraries $< $(STAGE)/usr/local/lib/memherd
	@install packaging/setup $(STAGE)/usr/local/
	@tar -czf $@ --owner=0 --group=0 --sort=name -C $(STAGE)/usr --transform 's|^local|$(BUNDLE)|' local

rpm: $(BUILD)/rpm/done
bundled-rpm: $(BUILD)/bundled-rpm/done

$(BUILD)/rpm/done: $(BUILD)/$(RELEASE).tar.gz
$(BUILD)/bundled-rpm/done: $(BUILD)/$(BUNDLE).tar.gz
$(BUILD)/bundled-rpm/done: RPM_OPTIONS := --define 'bundle $(BUNDLE)'

# Where rpm is not the package manager, it knows of no package and cannot check what the build needs.
$(BUILD)/rpm/done $(BUILD)/bundled-rpm/done:
	@command -v rpmbuild >/dev/null || { echo "This needs rpmbuild; ./bootstrap tarball installs it." >&2; exit 1; }
	@rm -rf $(@D) && mkdir -p $(@D)
	@$(AFRESH) rpmbuild -bb --define '_topdir $(abspath $(@D))' --define '_sourcedir $(abspath $(BUILD))' \
		$(RPM_OPTIONS) $$(test ! -e /etc/debian_version || echo --nodeps) packaging/memherd.spec >$(@D)/log 2>&1 || \
		{ cat $(@D)/log; exit 1; }
	@touch $@ && ls $(@D)/RPMS/*/*.rpm

IMAGE ?= localhost/memherd:$(VERSION)

image: $(BUILD)/memherd
	@for tool in busybox nsenter; do command -v $$tool >/dev/null || \
		{ echo "This needs $$tool; ./bootstrap image installs it." >&2; exit 1; }; done
	@packaging/make-image $(BUILD)/memherd-image.tar "$(IMAGE)" '["memherd"]' $<=/usr/libexec/memherd \
		packaging/image-entry=/usr/bin/memherd LICENSE=/usr/share/doc/memherd/copyright \
		"$$(command -v busybox)=/bin/busybox" "$$(command -v nsenter)=/usr/bin/nsenter" \
		"$$($(PKG_CONFIG) --variable=libdir libcurl)/libcurl.so.4" /usr/lib/locale/C.utf8 \
		$(firstword $(wildcard /lib/terminfo /usr/share/terminfo))
	@echo $(BUILD)/memherd-image.tar
