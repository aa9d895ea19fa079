import com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import com.google.protobuf.DescriptorProtos.FileDescriptorSet;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.ExtensionRegistry;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;

/**
 * Writes payloads again with protobuf-java. A line has a FileDescriptorSet and then payloads of its
 * last file's first message, in base64 with commas between. The answer has the payloads.
 */
public class ProtobufPeer {
    static void addExtensions(Descriptor scope, ExtensionRegistry registry) {
        for (FieldDescriptor field : scope.getExtensions()) {
            if (field.getJavaType() == FieldDescriptor.JavaType.MESSAGE) {
                registry.add(field, DynamicMessage.getDefaultInstance(field.getMessageType()));
            } else {
                registry.add(field);
            }
        }
        scope.getNestedTypes().forEach(nested -> addExtensions(nested, registry));
    }

    static Descriptor load(byte[] set, ExtensionRegistry registry) throws Exception {
        Map<String, FileDescriptor> files = new HashMap<>();
        FileDescriptor file = null;
        for (FileDescriptorProto proto : FileDescriptorSet.parseFrom(set).getFileList()) {
            var imports = proto.getDependencyList().stream().map(files::get);
            file = FileDescriptor.buildFrom(proto, imports.toArray(FileDescriptor[] ::new));
            file.getMessageTypes().forEach(message -> addExtensions(message, registry));
            files.put(proto.getName(), file);
        }
        return file.getMessageTypes().get(0);
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            String[] parts = line.split(",", -1);
            ExtensionRegistry registry = ExtensionRegistry.newInstance();
            Descriptor type = load(Base64.getDecoder().decode(parts[0]), registry);
            for (int i = 1; i < parts.length; i++) {
                byte[] payload = Base64.getDecoder().decode(parts[i]);
                byte[] written = DynamicMessage.parseFrom(type, payload, registry).toByteArray();
                System.out.print(Base64.getEncoder().encodeToString(written));
                System.out.print(i + 1 < parts.length ? "," : "\n");
            }
        }
    }
}
