#include "net/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "base/threads/thread.h"

static const char *const system_bundles[] = {
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
};

/* Reading a bundle costs far more than a handshake. One is the system's, one the user's. */
static struct trust {
	SSL_CTX *context;
	struct stat file;
} trusts[2];
static pthread_mutex_t trusts_lock = PTHREAD_MUTEX_INITIALIZER;

static const char *system_bundle(void)
{
	const char *chosen = getenv("SSL_CERT_FILE");

	if (chosen && *chosen)
		return chosen;
	for (size_t i = 0; i < ARRAY_SIZE(system_bundles); i++) {
		if (access(system_bundles[i], R_OK) == 0)
			return system_bundles[i];
	}
	return system_bundles[0];
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static int refresh_trust(struct trust *trust, const char *path, struct error *err)
{
	struct stat file;

	if (stat(path, &file) < 0)
		return error_sys(err, -errno, "read the CA certificates in %s", path);
	if (trust->context && is_same_file(&file, &trust->file))
		return 0;

	/* The host's openssl.cnf may name shared modules, which a static program cannot load. */
	OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL);

	SSL_CTX *context = SSL_CTX_new(TLS_client_method());

	if (!context || !SSL_CTX_load_verify_locations(context, path, NULL)) {
		SSL_CTX_free(context);
		return error_set(err, -EINVAL, "%s holds no certificates in PEM form", path);
	}
	SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	SSL_CTX_free(trust->context);
	*trust = (struct trust){ .context = context, .file = file };
	return 0;
}

static bool expect_host(SSL *session, const char *host)
{
	X509_VERIFY_PARAM *checks = SSL_get0_param(session);

	/* Whatever the file holds is trusted, be it an intermediate certificate. */
	X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN);
	return X509_VERIFY_PARAM_set1_ip_asc(checks, host) ||
	       (SSL_set1_host(session, host) && SSL_set_tlsext_host_name(session, host));
}

int tls_session_new(int fd, const char *host, const char *ca_file, SSL **out, struct error *err)
{
	LOCK_SCOPE(&trusts_lock);
	struct trust *trust = &trusts[ca_file != NULL];
	int rc = refresh_trust(trust, ca_file ? ca_file : system_bundle(), err);

	if (rc < 0)
		return rc;

	SSL *session = SSL_new(trust->context);

	if (!session || !SSL_set_fd(session, fd) || !expect_host(session, host)) {
		SSL_free(session);
		return error_set(err, -EINVAL, "cannot set up TLS for %s", host);
	}
	*out = session;
	return 0;
}

int tls_explain(const SSL *session, struct error *err)
{
	long verdict = SSL_get_verify_result(session);
	const char *reason = ERR_reason_error_string(ERR_peek_last_error());

	if (verdict != X509_V_OK)
		return error_set(err, -EKEYREJECTED, "the server's certificate is not accepted: %s",
				 X509_verify_cert_error_string(verdict));
	return error_set(err, -EPROTO, "TLS: %s", reason ? reason : "the connection was closed");
}
