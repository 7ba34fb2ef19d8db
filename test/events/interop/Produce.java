import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Sends a file's base64 lines through Kafka's own producer, once for each codec: BROKER TOPIC FILE CODEC... */
public class Produce {
  public static void main(String[] args) throws Exception {
    for (int codec = 3; codec < args.length; codec++) {
      Map<String, Object> settings =
          Map.of("bootstrap.servers", args[0], "compression.type", args[codec], "batch.size", 500_000, "linger.ms", 500);
      try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
        for (String line : Files.readAllLines(Path.of(args[2]))) {
          producer.send(new ProducerRecord<>(args[1], Base64.getDecoder().decode(line)));
        }
      }
    }
  }
}
