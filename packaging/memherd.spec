# Builds memherd from source. If the macro "bundle" names a tarball from "make tarball", it packs that instead.
%{!?_unitdir:%global _unitdir /usr/lib/systemd/system}

Name:           memherd
Version:        0.1.0
Release:        1%{?bundle:.bundled}%{!?bundle:%{?dist}}
Summary:        NUMA placement, reclaim and protection of cgroups' memory

%if %{defined bundle}
License:        MIT and BSD and LGPLv2 and LGPLv2+ and GPLv2+ and zlib
Source0:        %{bundle}.tar.gz

# The libraries are private, and stay as they came.
%global __provides_exclude_from ^%{_prefix}/lib/memherd/
%global __requires_exclude ^lib(bpf|cgroup|elf|inih|json-c|ncursesw|numa|smartcols|tinfo|z)[.]so
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
%else
License:        MIT
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc make scdoc systemd-rpm-macros
BuildRequires:  pkgconfig(inih) pkgconfig(json-c) pkgconfig(libbpf) pkgconfig(libcgroup) pkgconfig(libcurl)
BuildRequires:  pkgconfig(libsystemd) pkgconfig(ncursesw) pkgconfig(numa) pkgconfig(smartcols)
%endif

%description
For the cgroups that opt in, this daemon keeps hot memory on the NUMA node
where it is used, gives cold memory back before there is pressure, and
protects each working set from its neighbours. It manages nothing until it
is told to, and undoes its settings when it stops.

%package numad
Summary:        Placement advice for libvirt, in place of numad
BuildArch:      noarch
Requires:       %{name} = %{version}-%{release}
Provides:       numad
Conflicts:      numad

%description numad
This links the name numad to memherd, which then answers libvirt when a guest
has placement='auto'. The memherd package alone can be installed beside the
real numad.

%if %{defined bundle}
%prep
%setup -q -n %{bundle}

%install
DESTDIR=%{buildroot} PREFIX=%{_prefix} ./setup install-numad
%else
%prep
%setup -q

%build
%set_build_flags
%make_build SYSCONFDIR=%{_sysconfdir}

%install
make install-numad DESTDIR=%{buildroot} PREFIX=%{_prefix} SYSCONFDIR=%{_sysconfdir} UNITDIR=%{_unitdir} \
    DOCDIR=%{_docdir}/%{name} NUMAD=%{_bindir}/numad
%endif

# These are written out because Debian's rpmbuild has none of systemd's macros.
%post
if [ "$1" -eq 1 ]; then
    systemctl --no-reload preset memherd.service >/dev/null 2>&1 || :
fi

%preun
if [ "$1" -eq 0 ]; then
    [ ! -d /run/systemd/system ] || systemctl stop memherd.service memherd-restore.service memherd-standby.service || :
    systemctl --no-reload disable memherd.service >/dev/null 2>&1 || :
fi

%postun
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    [ "$1" -eq 0 ] || systemctl try-restart memherd.service || :
fi

%files
%{_bindir}/memherd
%{?bundle:%{_prefix}/lib/memherd}
%{_unitdir}/memherd.service
%{_unitdir}/memherd-restore.service
%{_unitdir}/memherd-standby.service
%{_datadir}/bash-completion/completions/memherd
%{_mandir}/man5/memherd.conf.5*
%{_mandir}/man8/memherd.8*
%doc %{_docdir}/%{name}
%dir %{_sysconfdir}/memherd
%dir %{_sysconfdir}/memherd/conf.d
%config(noreplace) %{_sysconfdir}/memherd/memherd.conf

%files numad
%{_bindir}/numad
