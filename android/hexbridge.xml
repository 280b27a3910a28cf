<manifest version="1.0" type="device">
    <hal format="aidl">
        <name>android.hardware.neuralnetworks</name>
        <version>4</version>
        <fqname>IDevice/hexagon</fqname>
    </hal>
</manifest>
