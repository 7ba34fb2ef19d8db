import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.internals.secured.BasicOAuthBearerToken;

/**
 * Lets a local broker take tokens in MSK's form: a presigned URL, in base64. It checks the access key, the region and the
 * action, but not the signature, and it never opens the URL.
 */
public class SignedUrlValidator implements AuthenticateCallbackHandler {
  private static final String CREDENTIAL = ".*X-Amz-Credential=MADEUPACCESSKEY/\\d{8}/eu-west-1/kafka-cluster/aws4_request.*";

  public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> entries) {}

  public void close() {}

  public void handle(Callback[] callbacks) {
    for (Callback callback : callbacks) {
      if (!(callback instanceof OAuthBearerValidatorCallback login)) continue;
      String url = new String(Base64.getUrlDecoder().decode(login.tokenValue()), StandardCharsets.UTF_8);
      String query = URI.create(url).getQuery();
      if (query.matches(CREDENTIAL) && query.contains("Action=kafka-cluster:Connect") && query.contains("X-Amz-Signature=")) {
        long now = System.currentTimeMillis();
        login.token(new BasicOAuthBearerToken(login.tokenValue(), Set.of(), now + 900_000, "vigil", now));
      } else {
        login.error("invalid_token", null, null);
      }
    }
  }
}
