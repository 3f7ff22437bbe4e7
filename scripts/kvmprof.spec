# For `make rpm`, on Fedora, and on RHEL 9 and its rebuilds with CRB and EPEL.
Name:           kvmprof
Version:        %{kvmprof_version}
Release:        1%{?dist}
Summary:        Profiler for a KVM host and its guests
License:        MIT
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc clang bpftool make binutils-devel protobuf-c-compiler
BuildRequires:  pkgconfig(glib-2.0) pkgconfig(libelf) pkgconfig(libdw) pkgconfig(libzstd) pkgconfig(liblzma)
BuildRequires:  pkgconfig(liblz4) pkgconfig(zlib) pkgconfig(jansson) pkgconfig(libtraceevent) pkgconfig(libbpf)
BuildRequires:  pkgconfig(ncursesw) pkgconfig(libprotobuf-c) pkgconfig(libseccomp) pkgconfig(capstone)
BuildRequires:  pkgconfig(libdebuginfod) pkgconfig(libvirt) pkgconfig(libguestfs) pkgconfig(libmicrohttpd)
# These are loaded when first needed.
Recommends:     libvirt-libs libmicrohttpd capstone less
Suggests:       libguestfs elfutils-debuginfod-client

%description
kvmprof shows where time goes across a KVM host and all its guests: in which
VM, process and function, and why guests exit. It needs nothing installed in
the guests, and no hardware counters. Its recordings are perf.data files.

%package vmcs-dkms
Summary:        Optional module for exact stacks of guests on Intel hosts
BuildArch:      noarch
Requires:       dkms

%description vmcs-dkms
The source of kvmprof_vmcs, which lets kvmprof read a guest's stack pointer on
Intel's CPUs. It is never loaded unless you run modprobe kvmprof_vmcs.

%prep
%setup -q

%build
%make_build CFLAGS='%{optflags}' LDFLAGS='%{?build_ldflags}'

%install
make install install-module DESTDIR=%{buildroot} PREFIX=%{_prefix}

%post vmcs-dkms
dkms install kvmprof-vmcs/%{version} || :

%preun vmcs-dkms
dkms remove kvmprof-vmcs/%{version} --all || :

%files
%{_bindir}/kvmprof
%{_prefix}/lib/systemd/system/kvmprof-*.service
%{_datadir}/bash-completion/completions/kvmprof
%{_mandir}/man1/kvmprof*.1*
%doc %{_datadir}/doc/kvmprof

%files vmcs-dkms
/usr/src/kvmprof-vmcs-%{version}
